"""Simulated observers that never look at a stimulus, to show what guessing alone would give."""

from collections.abc import Sequence

import numpy as np

from duckrabbit.design.study import Study
from duckrabbit.design.tasks.scores import Probs
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.observers.observer import Observer


def _uniform(study: Study, trials: Sequence[Trial], _random: np.random.Generator) -> list[Probs]:
    counts = (len(t.task_kind.alternatives(study.conditions[t.part], t)) for t in trials)
    return [np.ones(count) / max(count, 1) for count in counts]


def _uniform_but_right_on_catch(
    study: Study, trials: Sequence[Trial], random: np.random.Generator
) -> list[Probs]:
    return [
        (np.array(trial.options) == trial.columns["true_label"]) * 1.0 if trial.catch else uniform
        for trial, uniform in zip(trials, _uniform(study, trials, random), strict=True)
    ]


GUESSERS = {
    # Passes the catch trials, so that the study's rules keep it and the report shows chance level.
    "guess": Observer("guess", _uniform_but_right_on_catch),
    # Answers at once and guesses on catch trials too, to rehearse the exclusion rules.
    "careless": Observer("careless", _uniform, clear_ms=200),
}
