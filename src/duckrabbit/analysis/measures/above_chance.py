"""Zhou & Firestone's way of counting, beside what blindfolded people would score on it."""

import math
from functools import reduce

import numpy as np
import pandas as pd
from scipy import stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData, Marks, MissingData
from duckrabbit.analysis.inference.intervals import Floats, exact_interval
from duckrabbit.analysis.inference.jackknife import Codes, total

_TIE = 1e-9


def above_chance(condition: ConditionData) -> Block:
    """The shares of participants and of stimuli that beat chance; those just at it count half.

    Each is tested against the share that guessers would reach, which is seldom 50%.
    """
    hits, scored = condition.scored("machine_label")
    options = condition.trials["n_options"].to_numpy(float)[scored]
    if np.isnan(options).any():
        raise MissingData("options")
    stimuli = _share(condition.units.stimulus[scored], hits[scored], options)
    people = dict.fromkeys(stimuli)
    if not condition.anonymous:
        people = _share(condition.units.person[scored], hits[scored], options)
    return {
        "participants": people["share"],
        "stimuli": stimuli["share"],
        "blindfolded": people["blindfolded"],
        "blindfolded_stimuli": stimuli["blindfolded"],
        **{
            key: {"participants": people[key], "stimuli": stimuli[key]}
            for key in ("ci", "p", "counts")
        },
    }


def blindfolded(trials: dict[int, int]) -> float:
    """The chance that a guesser counts as above chance, on `trials` of each number of options."""
    each = (stats.binom.pmf(np.arange(n + 1), n, 1 / options) for options, n in trials.items())
    chances = reduce(np.convolve, each)
    expected = sum(n / options for options, n in trials.items())
    return float(chances @ _credit(np.arange(len(chances), dtype=np.float64) - expected))


def _credit(excess: Floats) -> Floats:
    return np.where(np.abs(excess) < _TIE, 0.5, excess > 0)


def _share(unit: Codes, hits: Marks, options: Floats) -> Block:
    unit = pd.factorize(unit)[0]
    right, tries = total(unit, hits), np.bincount(unit)
    credit = _credit(right - total(unit, 1 / options))
    kinds, kind = np.unique(options.astype(int), return_inverse=True)
    designs = np.zeros((len(credit), len(kinds)), int)
    np.add.at(designs, (unit, kind), 1)
    designs, alike = np.unique(designs, axis=0, return_counts=True)
    levels = [blindfolded(dict(zip(kinds.tolist(), row, strict=True))) for row in designs.tolist()]
    baseline = float(np.clip(np.average(levels, weights=alike), 0, 1))
    count, size = float(credit.sum()), len(credit)
    # Half a participant goes to the side of the null hypothesis.
    whole = math.floor(count) if count > baseline * size else math.ceil(count)
    return {
        "share": count / size,
        "blindfolded": baseline,
        "ci": exact_interval(count, size),
        "p": float(stats.binomtest(whole, size, baseline).pvalue),
        "counts": {
            "above": int((credit == 1).sum()),
            "at": int((credit == 0.5).sum()),
            "below": int((credit == 0).sum()),
            "agreeing_on_half_or_more": int((2 * right >= tries).sum()),
        },
    }
