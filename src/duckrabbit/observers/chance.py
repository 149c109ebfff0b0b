"""Observers who never look at a stimulus: what chance alone would give."""

from collections.abc import Sequence

import numpy as np

from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.observers.observer import Observer, Probs, alternatives


def _careless(study: Study, trials: Sequence[Trial], _random: np.random.Generator) -> list[Probs]:
    counts = (len(alternatives(study, trial)) for trial in trials)
    return [np.ones(count) / max(count, 1) for count in counts]


def _attentive(study: Study, trials: Sequence[Trial], random: np.random.Generator) -> list[Probs]:
    return [
        (np.array(trial.options) == trial.columns["true_label"]) * 1.0 if trial.catch else even
        for trial, even in zip(trials, _careless(study, trials, random), strict=True)
    ]


GUESSERS = {
    # Passes the catch trials, so that the study's rules keep it and the report shows chance.
    "guess": Observer("guess", _attentive),
    # Clicks through at once, catch trials and all, to rehearse the exclusion rules.
    "careless": Observer("careless", _careless, clear_ms=200),
}
