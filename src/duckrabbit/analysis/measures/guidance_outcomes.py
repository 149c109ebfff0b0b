"""Guidance outcomes (Wei et al. 2025): did the answers split between an image's two targets?"""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData
from duckrabbit.analysis.inference.intervals import exact_interval

OUTCOMES = ("success", "bias", "failure")
# From this many answers on, a single dissenter no longer makes a stimulus a "success".
ENOUGH_ANSWERS = 11
_GROUPINGS = ["method", "guiding_model"]


def outcome(first: ArrayLike, second: ArrayLike, total: ArrayLike) -> NDArray[np.str_]:
    """Classify counts of answers: `first` and `second` for the two targets, out of `total`.

    Failure: p₁ + p₂ < 80%. Otherwise success if min(p₁, p₂) ≥ 10%, and bias if not. The
    comparison is in whole numbers, since 0.7 + 0.1 falls short of 0.8 in floats.
    """
    first, second, total = np.asarray(first), np.asarray(second), np.asarray(total)
    on_target = 10 * (first + second) >= 8 * total
    split = 10 * np.minimum(first, second) >= total
    return np.where(on_target, np.where(split, "success", "bias"), "failure")


@cache
def guessed_outcomes(total: int, options: int) -> tuple[float, float, float]:
    """The exact chances of success, bias and failure if `total` people guess among `options`."""
    on_target = np.arange(-(-8 * total // 10), total + 1)
    chances = stats.binom.pmf(on_target, total, min(1.0, 2 / options))
    # Either target may be the one that gets under a tenth of the answers.
    lopsided = np.minimum(1.0, 2 * stats.binom.cdf(-(-total // 10) - 1, on_target, 0.5))
    success, bias = float(np.dot(chances, 1 - lopsided)), float(np.dot(chances, lopsided))
    return success, bias, max(0.0, 1 - success - bias)


def stimulus_outcomes(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each stimulus that has two targets. A missed trial is for neither."""
    keys = ["stimulus", "target_a", "target_b"]
    a, b = trials["target_a"], trials["target_b"]
    guided = trials[[*keys, "n_options", *_GROUPINGS]].assign(
        n_a=trials["response"] == a, n_b=trials["response"] == b
    )[(a != "") & (b != "") & (a != b)]
    case = guided.groupby(keys).ngroup().to_numpy()
    # Of a stimulus's rows, one with the fewest options speaks for it.
    ranks = [*(guided[name].cat.codes for name in _GROUPINGS), guided["n_options"]]
    order = np.lexsort([*(rank.to_numpy() for rank in ranks), case])
    table = guided.iloc[order[np.flatnonzero(np.diff(case[order], prepend=-1))]].assign(
        n=np.bincount(case),
        n_a=np.bincount(case, guided["n_a"]),
        n_b=np.bincount(case, guided["n_b"]),
    )
    return table.assign(outcome=outcome(table["n_a"], table["n_b"], table["n"]))


def guidance_outcomes(condition: ConditionData) -> Block:
    """Summarise the outcomes: overall, by method, by guiding model and by pair of targets."""
    stimuli = stimulus_outcomes(condition.trials)
    if stimuli.empty:
        raise MissingData("target_a and target_b")
    block = _shares(stimuli)
    for name in _GROUPINGS:
        named = stimuli[stimuli[name] != ""].groupby(name)
        block[f"by_{name}"] = {str(key): _shares(group) for key, group in named}
    a, b = stimuli["target_a"], stimuli["target_b"]
    block["by_pair"] = [
        {"targets": [str(first), str(second)], **_shares(group)}
        for (first, second), group in stimuli[["outcome", "n", "n_options"]].groupby(
            [a.where(a < b, b), b.where(a < b, a)]
        )
    ]
    return block


def _shares(stimuli: pd.DataFrame) -> Block:
    outcomes, answers = stimuli["outcome"], stimuli["n"].to_numpy()
    counts = {name: int((outcomes == name).sum()) for name in OUTCOMES}
    options, guessing = stimuli["n_options"].to_numpy(), None
    if not np.isnan(options).any():
        cases = Counter(zip(answers.tolist(), options.astype(int).tolist(), strict=True))
        each = np.average([guessed_outcomes(*case) for case in cases], 0, list(cases.values()))
        guessing = dict(zip(OUTCOMES, each.tolist(), strict=True))
    return {
        **{name: count / len(stimuli) for name, count in counts.items()},
        "ci": {name: exact_interval(count, len(stimuli)) for name, count in counts.items()},
        "guessing": guessing,
        "counts": counts,
        "n_stimuli": len(stimuli),
        "answers_per_stimulus": {
            "min": int(answers.min()),
            "median": float(np.median(answers)),
            "max": int(answers.max()),
        },
    }
