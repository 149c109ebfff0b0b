"""The held-out results of the three levels. Nothing here feeds back into a fit."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import optimize, special
from torch import Tensor

from duckrabbit.alignment.data.dataset import Material
from duckrabbit.alignment.data.split import TEST
from duckrabbit.alignment.evaluation.clusters import cluster_people
from duckrabbit.alignment.evaluation.metrics import Block, Scores, rank_correlation
from duckrabbit.analysis.data.condition_data import ConditionData, MissingData, units_of
from duckrabbit.analysis.inference.intervals import exact_interval, mean_interval
from duckrabbit.analysis.measures.noise_ceiling import noise_ceiling
from duckrabbit.analysis.measures.pairwise_agreement import others_answers

LEVELS = ("base", "group", "individual")
ENTROPY_ANSWERS = 4
_IMAGES_CLUSTERED = 500


class Evaluation:
    """Takes the log probabilities of the probes: the base's, the group's, then each person's."""

    def __init__(self, material: Material, base: Tensor, group: Tensor) -> None:
        self._material, tested = material, material.within(TEST)
        self._count = int((material.part == TEST).sum())
        trials, row_of_image = material.choices[tested], (material.part == TEST).cumsum(0) - 1
        self._trials = replace(trials, image=row_of_image[trials.image])
        self._person, self._image = self._trials.person.numpy(), self._trials.image.numpy()
        self._rows = material.rows[tested.numpy()].reset_index(drop=True)
        self._units = units_of(self._rows, self._image)
        self._logits = {"base": base, "group": group}
        self._scores = {level: Scores.of(own, self._trials) for level, own in self._logits.items()}
        self._scores["individual"] = Scores.of(group, self._trials)
        # Summed over the personal models of everybody but the person who answered.
        self._others = np.zeros((2, len(trials)))
        self._nll_by_model: dict[int, Any] = {}
        self._leanings: dict[int, Any] = {}
        self._kept: list[Tensor] = []

    def add(self, person: int, log_chances: Tensor) -> None:
        scores, own = Scores.of(log_chances, self._trials), self._person == person
        for name, values in vars(scores).items():
            getattr(self._scores["individual"], name)[own] = values[own]
        self._others += np.stack([scores.hit, scores.nll]) * ~own
        self._nll_by_model[person] = np.bincount(
            self._person, scores.nll, len(self._material.people)
        )
        self._leanings[person] = log_chances[: min(self._count, _IMAGES_CLUSTERED)].exp().numpy()
        self._kept.append(log_chances[self._count :].argmax(1))

    def results(self) -> Block:
        scores, units = self._scores, self._units
        sizes = self._trials.offered.sum(1).double()
        names = {self._material.people[person]: own for person, own in self._leanings.items()}
        return {
            **{level: scores[level].summary(units) for level in LEVELS},
            "guessing": {"accuracy": float((1 / sizes).mean()), "nll": float(sizes.log().mean())},
            "base_at_best_temperature": self._tempered(),
            "gains": {
                "group_over_base": scores["group"].gain_over(scores["base"], units),
                "individual_over_group": scores["individual"].gain_over(scores["group"], units),
            },
            "own_against_others": self._control(),
            "ceiling": self._ceiling(),
            "entropy": self._entropy(),
            "original_task": self._original_task(),
            "clusters": cluster_people(names),
        }

    def by_person(self) -> list[Block]:
        """Return each person's results, in the order of the material's people."""
        others, found = self._other_people(), []
        for person in range(len(self._material.people)):
            own = self._person == person
            block: Block = {"n_test": int(own.sum())}
            if own.any():
                levels = self._scores | ({"others": others} if others else {})
                block |= {
                    level: {"accuracy": float(s.hit[own].mean()), "nll": float(s.nll[own].mean())}
                    for level, s in levels.items()
                }
                gain = (self._scores["group"].nll - self._scores["individual"].nll)[own]
                block["nll_gain_ci"] = mean_interval(gain, -math.inf, math.inf)
                block["own_rank"] = self._rank(person)
            found.append(block)
        return found

    def by_image(self) -> pd.DataFrame:
        """Return the entropy, in bits, of the answers to each test image and of each level."""
        counts = np.zeros((self._count, len(self._material.labels)))
        np.add.at(counts, (self._image, self._trials.response.numpy()), 1)
        answers = counts.sum(1)
        table = {
            "stimulus": self._rows.groupby(self._image)["stimulus"].min().to_numpy(),
            "n_answers": answers.astype(int),
            "entropy": special.entr(counts / answers[:, None]).sum(1) / math.log(2),
        }
        for level in ("base", "group"):
            table[f"entropy_{level}"] = (
                np.bincount(self._image, self._scores[level].entropy) / answers
            )
        return pd.DataFrame(table)

    def _tempered(self) -> Block:
        """The least NLL that rescaling alone could give the base, chosen on the test trials."""
        base = self._logits["base"][: self._count]

        def nll(log_temperature: float) -> float:
            return float(Scores.of(base / math.exp(log_temperature), self._trials).nll.mean())

        best = optimize.minimize_scalar(nll, bounds=(-3, 6), options={"xatol": 0.01})
        return {"nll": float(best.fun), "temperature": math.exp(best.x)}

    def _other_people(self) -> Scores | None:
        """What another person's model scores on each trial, on average."""
        if len(self._nll_by_model) < 2:
            return None
        models = len(self._nll_by_model) - np.isin(self._person, list(self._nll_by_model))
        hit, nll = self._others / models
        return Scores(hit, nll, np.zeros(0))

    def _rank(self, person: int) -> int | None:
        if person not in self._nll_by_model or len(self._nll_by_model) < 2:
            return None
        own = self._nll_by_model[person][person]
        return sum(bool(each[person] <= own) for each in self._nll_by_model.values())

    def _control(self) -> Block | None:
        others, modelled = self._other_people(), np.isin(self._person, list(self._nll_by_model))
        if others is None or not modelled.any():
            return None
        own, people = self._scores["individual"], np.unique(self._person[modelled]).tolist()
        better = int((np.bincount(self._person, others.nll - own.nll)[people] > 0).sum())
        first = sum(self._rank(person) == 1 for person in people)
        return {
            "own": own.summary(self._units, modelled),
            "others": others.summary(self._units, modelled),
            "gain": own.gain_over(others, self._units, modelled),
            "n_participants": len(people),
            "n_own_better": better,
            "n_own_best": first,
            "ci": {
                "own_better": exact_interval(better, len(people)),
                "own_best": exact_interval(first, len(people)),
            },
            "guessing": {"own_better": 0.5, "own_best": 1 / len(self._nll_by_model)},
        }

    def _ceiling(self) -> Block | None:
        rows = self._rows.assign(stimulus=pd.array(self._image.astype(str), dtype="str"))
        condition = ConditionData(rows, rows[:0])
        try:
            block = noise_ceiling(condition)
        except MissingData:
            return None
        shared = others_answers(condition)[1] > 0
        return block | {
            level: self._scores[level].summary(self._units, shared)["accuracy"] for level in LEVELS
        }

    def _entropy(self) -> Block | None:
        table = self.by_image()
        table = table[table["n_answers"] >= ENTROPY_ANSWERS]
        if len(table) < 5:
            return None
        human = table["entropy"].to_numpy()
        # Images of equal entropy share a bin, so there may be fewer than three.
        cuts = np.unique(np.quantile(human, [1 / 3, 2 / 3]))
        bins = []
        for _, some in table.groupby(np.searchsorted(cuts + 1e-9, human)):
            counted = np.isin(self._image, some.index)
            bins.append(
                {"bits": [some["entropy"].min(), some["entropy"].max()], "n_images": len(some)}
                | {level: self._scores[level].summary(self._units, counted) for level in LEVELS}
            )
        correlations = {
            level: rank_correlation(table[f"entropy_{level}"].to_numpy(), human)
            for level in ("base", "group")
        }
        return {
            "n_images": len(table),
            "fewest_answers": ENTROPY_ANSWERS,
            **correlations,
            "bins": bins,
        }

    def _original_task(self) -> Block | None:
        if (original := self._material.original) is None:
            return None
        truth = torch.from_numpy(original.test.classes)
        answers = {level: [own[self._count :].argmax(1)] for level, own in self._logits.items()}
        answers["individual"] = self._kept or answers["group"]
        rates = {
            k: [float((a == truth).double().mean()) for a in own] for k, own in answers.items()
        }
        means = {level: float(np.mean(own)) for level, own in rates.items()}
        return {
            "images": original.name,
            "n_images": len(truth),
            **means,
            "worst_individual": min(rates["individual"]),
            "ci": {k: exact_interval(mean * len(truth), len(truth)) for k, mean in means.items()},
        }
