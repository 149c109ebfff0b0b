"""What all simulated observers share: how a leaning towards options becomes an answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from duckrabbit.design.conditions.foils import distinct
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Trial

Probs = NDArray[np.float64]
AnswerBodies = dict[int, dict[str, Any]]
# Nobody answers sooner than this.
_FLOOR_MS = 300.0


def alternatives(study: Study, trial: Trial) -> Sequence[str]:
    """Return what an observer chooses among: the options, or for free labels every label id."""
    if trial.options:
        return trial.options
    names = study.conditions[trial.part].names
    return distinct(names, names)


@dataclass(frozen=True)
class Observer:
    """`beliefs` gives one simulated participant's chance of each alternative of each trial.

    `clear_ms` is their usual time for a clear image. They take twice as long on a coin flip.
    """

    name: str
    beliefs: Callable[[Study, Sequence[Trial], np.random.Generator], list[Probs]]
    clear_ms: float = 1400.0

    def answer(
        self,
        study: Study,
        trials: Sequence[Trial],
        random: np.random.Generator,
        traits: np.random.Generator | None = None,
    ) -> dict[int, dict[str, Any]]:
        """Take a list as one new participant. Return, by trial number, what a page would send.

        The same `traits` make the same participant again, for a list that comes in parts.
        """
        traits = traits or random
        pace = traits.lognormal(0, 0.15)
        bodies = {}
        for trial, chances in zip(trials, self.beliefs(study, trials, traits), strict=True):
            doubt = min(1.0, entr(chances).sum() / np.log(2))
            thinking = (self.clear_ms * (1 + doubt) - _FLOOR_MS) * pace * random.lognormal(0, 0.35)
            rt_ms = round(float(_FLOOR_MS + thinking), 1)
            limit = study.conditions[trial.part].trials.respond_within_ms or rt_ms
            given = _given(study, trial, chances, random) if rt_ms <= limit else {}
            setting = {"input": "script" if given else "none", "drawn_px": 0, "pixel_ratio": 1}
            bodies[trial.number] = {**given, "rt_ms": min(rt_ms, limit), **setting}
        return bodies


def _given(
    study: Study, trial: Trial, chances: Probs, random: np.random.Generator
) -> dict[str, Any]:
    first = int(random.choice(len(chances), p=chances)) if len(chances) else 0
    given: dict[str, Any] = {"choices": [first]}
    if trial.kind == "best_worst":
        unlike = 1 / (chances + 1e-12)
        unlike[first] = 0
        given["choices"].append(int(random.choice(len(chances), p=unlike / unlike.sum())))
    elif trial.kind == "free_labels":
        given = {"texts": _free_labels(study, trial, chances, random)}
    if trial.confidence:
        sure = chances[first] if len(chances) else 0
        given["confidence"] = 1 + int(random.binomial(trial.confidence - 1, min(sure, 1)))
    return given


def _free_labels(
    study: Study, trial: Trial, chances: Probs, random: np.random.Generator
) -> list[str]:
    labels, condition = alternatives(study, trial), study.conditions[trial.part]
    # The largest of these are a sample without replacement.
    order = np.argsort(-np.log(chances + 1e-300) - random.gumbel(size=len(chances)))
    names = [condition.name_of(labels[index])[:80] for index in order[: trial.texts]]
    return names + [f"nothing {number}" for number in range(len(names), trial.texts)]
