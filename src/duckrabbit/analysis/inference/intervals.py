"""95% confidence intervals over one kind of unit. For two kinds at once, see `jackknife`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]
ALPHA = 0.05
UPPER = 1 - ALPHA / 2


def exact_ends(successes: ArrayLike, count: ArrayLike) -> tuple[Floats, Floats]:
    """The Clopper–Pearson interval of each share. A success may count as a fraction."""
    hits = np.asarray(successes, float)
    misses = np.asarray(count, float) - hits
    low = np.where(hits > 0, special.betaincinv(hits, misses + 1, 1 - UPPER), 0)
    return low, np.where(misses > 0, special.betaincinv(hits + 1, misses, UPPER), 1)


def exact_interval(successes: float, count: int) -> list[float]:
    """The Clopper–Pearson interval of one share."""
    return [float(end) for end in exact_ends(successes, count)]


def mean_interval(values: ArrayLike, low: float, high: float) -> list[float] | None:
    """Student's interval of a mean, cut to the possible range; None for a single value."""
    values = np.asarray(values, float)
    if len(values) < 2:
        return None
    half = special.stdtrit(len(values) - 1, UPPER) * values.std(ddof=1) / math.sqrt(len(values))
    return [float(end) for end in np.clip(values.mean() + np.array([-half, half]), low, high)]


def wilson_ends(share: Any, size: Any, quantile: Any) -> tuple[Floats, Floats]:
    """The shares from which `share` lies one `quantile` away, in a sample of this `size`."""
    pull = quantile**2 / size
    half = np.sqrt(pull * np.maximum(0.0, share * (1 - share)) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return np.clip(low, 0, share), np.clip(high, share, 1)
