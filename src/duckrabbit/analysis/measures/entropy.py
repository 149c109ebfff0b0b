"""How much the answers to one stimulus vary, in bits."""

import math
from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData
from duckrabbit.analysis.inference.intervals import mean_interval


def entropy_bits(condition: ConditionData) -> "pd.Series[float]":
    """−Σ p log₂ p of each stimulus's observed shares, without a small-sample correction."""
    counts, answers = condition.counts.tocoo(), condition.counts.sum(1)
    terms = special.entr(counts.data / answers[counts.row]) / math.log(2)
    # Unanimity gives -0.0, which would be printed with its sign.
    bits = np.abs(np.bincount(counts.row, terms, len(answers)))
    return pd.Series(bits, condition.stimuli, float)[answers > 0]


@cache
def guessed_entropy(total: int, options: int) -> float:
    """The exact expected entropy of `total` guesses: with few answers, well under log₂(options)."""
    count = np.arange(total + 1)
    expected = stats.binom.pmf(count, total, 1 / options) @ special.entr(count / total)
    return options * float(expected) / math.log(2)


def mean_entropy(condition: ConditionData) -> Block:
    """Average over the stimuli that got an answer; the interval is over those stimuli."""
    bits, trials, guessing = entropy_bits(condition), condition.trials, None
    if bits.empty:
        raise MissingData("response")
    if condition.fixed_options:
        answers = condition.counts.sum(1).astype(int)
        options = trials["n_options"].groupby(condition.units.stimulus).min().astype(int)
        each = map(guessed_entropy, answers[answers > 0].tolist(), options[answers > 0].tolist())
        guessing = float(np.mean(list(each)))
    return {
        "mean": float(bits.mean()),
        "median": float(bits.median()),
        "ci": mean_interval(bits, 0, math.inf),
        "guessing": guessing,
        "n_stimuli": len(bits),
    }
