"""95% confidence intervals over one kind of unit, such as stimuli or participants.

For an interval over participants and stimuli together, see `jackknife`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]
ALPHA = 0.05
UPPER = 1 - ALPHA / 2
"""The quantile at the upper end of a two-sided interval: 0.975."""


def exact_bounds(successes: ArrayLike, count: ArrayLike) -> tuple[Floats, Floats]:
    """Return the lower and the upper Clopper–Pearson bound of each share, successes / count.

    The successes need not be whole numbers, so that a tie can count as a fraction.
    """
    hits = np.asarray(successes, float)
    misses = np.asarray(count, float) - hits
    low = np.where(hits > 0, special.betaincinv(hits, misses + 1, 1 - UPPER), 0)
    return low, np.where(misses > 0, special.betaincinv(hits + 1, misses, UPPER), 1)


def exact_interval(successes: float, count: int) -> list[float]:
    """Return the Clopper–Pearson interval of one share, as `[low, high]`."""
    return [float(bound) for bound in exact_bounds(successes, count)]


def mean_interval(values: ArrayLike, low: float, high: float) -> list[float] | None:
    """Return Student's interval of a mean, or None for fewer than two values.

    It is clipped to `low` and `high`, the smallest and the largest value that are possible.
    """
    values = np.asarray(values, float)
    if len(values) < 2:
        return None
    margin = special.stdtrit(len(values) - 1, UPPER) * values.std(ddof=1) / math.sqrt(len(values))
    return [float(end) for end in np.clip(values.mean() + np.array([-margin, margin]), low, high)]


def wilson_bounds(share: Any, n: Any, quantile: Any) -> tuple[Floats, Floats]:
    """Return the lower and the upper Wilson bound of each share, in a sample of size `n`.

    They are the two true shares from which the observed one lies `quantile` standard errors away.
    """
    shrinkage = quantile**2 / n
    margin = np.sqrt(shrinkage * np.maximum(0.0, share * (1 - share)) + shrinkage**2 / 4)
    low, high = ((share + shrinkage / 2 + sign * margin) / (1 + shrinkage) for sign in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)
