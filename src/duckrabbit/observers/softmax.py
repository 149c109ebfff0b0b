"""Observers who answer any task from a model's probabilities, with a person's quirks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import softmax

from duckrabbit.core.errors import UserError
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.observers.observer import Observer, Probs, alternatives

BIAS_SD, LAPSE_RATE = 0.7, 0.02
STORED = "stored"
_TINY = np.finfo(float).tiny
Scorer = Callable[[Sequence[Item]], Probs]
"""Gives probabilities, (images, labels)."""


def softmax_observer(
    name: str,
    labels: Sequence[str],
    score: Scorer,
    *,
    bias_sd: float = BIAS_SD,
    lapse_rate: float = LAPSE_RATE,
) -> Observer:
    """Each participant gets class biases of their own, samples their answers, and lapses."""
    place = {label: index for index, label in enumerate(labels)}
    seen: dict[str, Probs] = {}

    def beliefs(study: Study, trials: Sequence[Trial], random: np.random.Generator) -> list[Probs]:
        judged = dict.fromkeys(image for trial in trials for image in trial.views or trial.options)
        if new := [image for image in judged if image not in seen]:
            scores = np.log(score([study.items[image] for image in new]) + _TINY)
            seen.update(zip(new, scores, strict=True))
        bias = random.normal(0, bias_sd, len(labels))
        try:
            leanings = [_leaning(study, trial, seen, bias, place) for trial in trials]
        except KeyError as error:
            raise UserError(
                f"The observer {name} has no class {error}, which the study offers. Give "
                "--observer a model with the study's labels, or use --observer guess."
            ) from None
        return [(1 - lapse_rate) * each + lapse_rate / len(each) for each in leanings]

    return Observer(name, beliefs)


def stored_observer(study: Study) -> Observer:
    """Answer from the mean of the scores stored with the sets, which needs no network."""
    if not any(item.source and item.source.stimuli.models for item in study.stimuli):
        raise UserError(
            "No model has scored these stimuli, so there are no stored scores to answer from. "
            "Give --observer a model, or use --observer guess."
        )
    labels = list(dict.fromkeys(label for c in study.conditions for label in c.names))

    def of(item: Item) -> Probs:
        tables = item.source.scores.values() if item.source else ()
        rows = [table.loc[item.id].reindex(labels, fill_value=0).to_numpy() for table in tables]
        # A catch image has no scores, and is unmistakable.
        known = np.mean(rows, axis=0) if rows else np.array(labels) == item.label
        chances: Probs = (known + 1e-9) / (known + 1e-9).sum()
        return chances

    return softmax_observer(STORED, labels, lambda items: np.stack([of(item) for item in items]))


def _leaning(
    study: Study, trial: Trial, seen: Mapping[str, Probs], bias: Probs, place: Mapping[str, int]
) -> Probs:
    leaning: Probs
    if trial.kind in ("image", "best_worst"):
        asked = place[trial.columns["prompt_label"]]
        leaning = softmax([seen[image][asked] for image in trial.options])
    elif trial.kind == "yes_no" and trial.catch and not trial.prompt:
        # A classifier has no notion of "not a digit", but a person would pass this trial.
        leaning = (np.array(trial.options) == trial.columns["true_label"]) * 1.0
    elif trial.kind == "yes_no":
        chances = softmax(np.mean([seen[image] for image in trial.views], axis=0) + bias)
        yes = chances[place[trial.columns["prompt_label"]]] if trial.prompt else chances.max()
        leaning = np.array([yes, 1 - yes])
    else:
        evidence = np.mean([seen[image] for image in trial.views], axis=0) + bias
        leaning = softmax(evidence[[place[label] for label in alternatives(study, trial)]])
    return leaning
