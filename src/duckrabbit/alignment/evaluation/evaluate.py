"""The held-out results of the base, group and individual models. None of them affects a fit."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy import optimize, special
from torch import Tensor

from duckrabbit.alignment.data.dataset import AlignmentData
from duckrabbit.alignment.data.split import TEST
from duckrabbit.alignment.evaluation.clusters import cluster_people
from duckrabbit.alignment.evaluation.metrics import (
    FEWEST_FOR_CORRELATION,
    Block,
    TrialScores,
    rank_correlation,
)
from duckrabbit.analysis.data.condition_data import ConditionData, MissingData, units_of
from duckrabbit.analysis.inference.intervals import Floats, exact_interval, mean_interval
from duckrabbit.analysis.measures.noise_ceiling import noise_ceiling
from duckrabbit.analysis.measures.pairwise_agreement import others_answers

LEVELS = ("base", "group", "individual")
FEWEST_ANSWERS_FOR_ENTROPY = 4
_MOST_IMAGES_FOR_CLUSTERS = 500


class Evaluation:
    """Scores the models on the test trials.

    It takes each model's logits for `FitContext.evaluation_images`: the test images, followed by
    those of the original task. People are added one at a time, and only summaries of their logits
    are kept.

    A *level* is the base, the group or the individual model. For somebody who is never added, the
    individual level is the group's.
    """

    def __init__(self, data: AlignmentData, base_logits: Tensor, group_logits: Tensor) -> None:
        self._data, is_test_image, is_test_trial = data, data.part == TEST, data.trials_in(TEST)
        self._n_images = int(is_test_image.sum())
        trials, row_of_image = data.choices[is_test_trial], is_test_image.cumsum(0) - 1
        self._trials = replace(trials, image=row_of_image[trials.image])
        self._person, self._image = self._trials.person.numpy(), self._trials.image.numpy()
        self._rows = data.rows[is_test_trial.numpy()].reset_index(drop=True)
        self._units = units_of(self._rows, self._image)
        self._logits = {"base": base_logits, "group": group_logits}
        self._scores = {
            level: TrialScores.from_logits(logits, self._trials)
            for level, logits in (self._logits | {"individual": group_logits}).items()
        }
        # Each trial's hit and NLL, summed over the models of everybody but the one who answered.
        self._summed_over_others = np.zeros((2, len(trials)))
        # For each person's model, its total NLL on each person's trials.
        self._nll_by_model: dict[int, Floats] = {}
        self._probs_by_name: dict[str, Floats] = {}
        self._original_task_answers: list[Tensor] = []

    def add_person(self, person: int, log_probs: Tensor) -> None:
        """Score one person's model, on their own trials and on everybody else's."""
        scores, own = TrialScores.from_logits(log_probs, self._trials), self._person == person
        for measure, values in vars(scores).items():
            getattr(self._scores["individual"], measure)[own] = values[own]
        self._summed_over_others += np.stack([scores.hit, scores.nll]) * ~own
        totals = np.bincount(self._person, scores.nll, len(self._data.people))
        self._nll_by_model[person] = totals.astype(float)
        clustered = log_probs[: min(self._n_images, _MOST_IMAGES_FOR_CLUSTERS)]
        self._probs_by_name[self._data.people[person]] = clustered.exp().numpy()
        self._original_task_answers.append(log_probs[self._n_images :].argmax(1))

    def results(self) -> Block:
        """Return the blocks of results.json that describe all the people together."""
        scores, units = self._scores, self._units
        n_options = self._trials.offered.sum(1).double()
        return {
            **{level: scores[level].summary(units) for level in LEVELS},
            "guessing": {
                "accuracy": float((1 / n_options).mean()),
                "nll": float(n_options.log().mean()),
            },
            "base_at_best_temperature": self._base_at_best_temperature(),
            "gains": {
                "group_over_base": scores["group"].gain_over(scores["base"], units),
                "individual_over_group": scores["individual"].gain_over(scores["group"], units),
            },
            "own_against_others": self._own_against_others(),
            "ceiling": self._noise_ceiling(),
            "entropy": self._by_entropy(),
            "original_task": self._original_task(),
            "clusters": cluster_people(self._probs_by_name),
        }

    def by_person(self) -> list[Block]:
        """Return each person's results, in the order of `data.people`."""
        others, blocks = self._scores_of_others(), []
        levels = self._scores | ({"others": others} if others else {})
        for person in range(len(self._data.people)):
            own = self._person == person
            block: Block = {"n_test": int(own.sum())}
            if own.any():
                block |= {
                    level: {"accuracy": float(s.hit[own].mean()), "nll": float(s.nll[own].mean())}
                    for level, s in levels.items()
                }
                gain = (self._scores["group"].nll - self._scores["individual"].nll)[own]
                block["nll_gain_ci"] = mean_interval(gain, -math.inf, math.inf)
                block["own_rank"] = self._rank_of_own_model(person)
            blocks.append(block)
        return blocks

    def by_image(self) -> pd.DataFrame:
        """Return each test image's entropy in bits: of the answers, the base and the group."""
        counts = np.zeros((self._n_images, len(self._data.labels)))
        np.add.at(counts, (self._image, self._trials.response.numpy()), 1)
        n_answers = counts.sum(1)
        table = {
            "stimulus": self._rows.groupby(self._image)["stimulus"].min().to_numpy(),
            "n_answers": n_answers.astype(int),
            "entropy": special.entr(counts / n_answers[:, None]).sum(1) / math.log(2),
        }
        for level in ("base", "group"):
            summed = np.bincount(self._image, self._scores[level].entropy)
            table[f"entropy_{level}"] = summed / n_answers
        return pd.DataFrame(table)

    def _base_at_best_temperature(self) -> Block:
        """Return the lowest NLL that temperature scaling alone could give the base model.

        The temperature is chosen on the test trials, so this baseline is as strong as it can be.
        """
        logits = self._logits["base"][: self._n_images]

        def nll(log_temperature: float) -> float:
            scaled = logits / math.exp(log_temperature)
            return float(TrialScores.from_logits(scaled, self._trials).nll.mean())

        best = optimize.minimize_scalar(nll, bounds=(-3, 6), options={"xatol": 0.01})
        return {"nll": float(best.fun), "temperature": math.exp(best.x)}

    def _scores_of_others(self) -> TrialScores | None:
        """Return what the other people's models score on each trial, on average."""
        if len(self._nll_by_model) < 2:
            return None
        n_others = len(self._nll_by_model) - np.isin(self._person, list(self._nll_by_model))
        hit, nll = self._summed_over_others / n_others
        return TrialScores(hit, nll, entropy=np.zeros(0))

    def _rank_of_own_model(self, person: int) -> int | None:
        """Rank all the personal models by their NLL on this person's trials. 1 is the best."""
        if person not in self._nll_by_model or len(self._nll_by_model) < 2:
            return None
        own_nll = self._nll_by_model[person][person]
        return sum(bool(nll[person] <= own_nll) for nll in self._nll_by_model.values())

    def _own_against_others(self) -> Block | None:
        """Compare each person's own model with the other people's.

        This is the control: a model that only gained from more training would be no better.
        """
        others = self._scores_of_others()
        has_own_model = np.isin(self._person, list(self._nll_by_model))
        if others is None or not has_own_model.any():
            return None
        own, people = self._scores["individual"], np.unique(self._person[has_own_model]).tolist()
        n_better = int((np.bincount(self._person, others.nll - own.nll)[people] > 0).sum())
        n_best = sum(self._rank_of_own_model(person) == 1 for person in people)
        return {
            "own": own.summary(self._units, has_own_model),
            "others": others.summary(self._units, has_own_model),
            "gain": own.gain_over(others, self._units, has_own_model),
            "n_participants": len(people),
            "n_own_better": n_better,
            "n_own_best": n_best,
            "ci": {
                "own_better": exact_interval(n_better, len(people)),
                "own_best": exact_interval(n_best, len(people)),
            },
            "guessing": {"own_better": 0.5, "own_best": 1 / len(self._nll_by_model)},
        }

    def _noise_ceiling(self) -> Block | None:
        """Return the noise ceiling, and each level's accuracy on the trials that it rests on."""
        rows = self._rows.assign(stimulus=pd.array(self._image.astype(str), dtype="str"))
        condition = ConditionData(rows, rows[:0])
        try:
            ceiling = noise_ceiling(condition)
        except MissingData:  # No test image has answers from two people.
            return None
        others_answered = others_answers(condition)[1] > 0
        return ceiling | {
            level: self._scores[level].summary(self._units, others_answered)["accuracy"]
            for level in LEVELS
        }

    def _by_entropy(self) -> Block | None:
        """Compare the models' entropy for each image with that of the people's answers.

        It gives their correlation, and the scores on images of low, middle and high entropy.
        """
        images = self.by_image()
        images = images[images["n_answers"] >= FEWEST_ANSWERS_FOR_ENTROPY]
        if len(images) < FEWEST_FOR_CORRELATION:
            return None
        of_answers = images["entropy"].to_numpy()
        # Images of equal entropy share a bin, so there may be fewer than three.
        edges = np.unique(np.quantile(of_answers, [1 / 3, 2 / 3]))
        bins = []
        for _, in_bin in images.groupby(np.searchsorted(edges + 1e-9, of_answers)):
            bits = [in_bin["entropy"].min(), in_bin["entropy"].max()]
            mask = np.isin(self._image, in_bin.index)
            scores = {level: self._scores[level].summary(self._units, mask) for level in LEVELS}
            bins.append({"bits": bits, "n_images": len(in_bin), **scores})
        correlations = {
            level: rank_correlation(images[f"entropy_{level}"].to_numpy(), of_answers)
            for level in ("base", "group")
        }
        return {
            "n_images": len(images),
            "fewest_answers": FEWEST_ANSWERS_FOR_ENTROPY,
            **correlations,
            "bins": bins,
        }

    def _original_task(self) -> Block | None:
        """Return each level's accuracy on the original task, which shows what was forgotten."""
        if (replay := self._data.replay) is None:
            return None
        truth = torch.from_numpy(replay.test.classes)
        answers = {
            level: [logits[self._n_images :].argmax(1)] for level, logits in self._logits.items()
        }
        answers["individual"] = self._original_task_answers or answers["group"]
        accuracies = {
            level: [float((each == truth).double().mean()) for each in by_model]
            for level, by_model in answers.items()
        }
        means = {level: float(np.mean(by_model)) for level, by_model in accuracies.items()}
        return {
            "images": replay.name,
            "n_images": len(truth),
            **means,
            "worst_individual": min(accuracies["individual"]),
            "ci": {k: exact_interval(mean * len(truth), len(truth)) for k, mean in means.items()},
        }
