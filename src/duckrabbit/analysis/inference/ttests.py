"""Two-tailed t-tests, with Cohen's d and its interval from the noncentral t distribution."""

import math
from typing import Any

import numpy as np
from scipy import optimize, special

from duckrabbit.analysis.inference.intervals import UPPER, Floats

_NO_TEST = ("t", "df", "p", "d", "d_ci")
# A smaller difference between rates is rounding error.
_TINY = 1e-12


def one_sample(values: Floats, level: float) -> dict[str, Any]:
    """Test a mean against `level`. Given differences, this is the paired test, and d is d_z.

    Returns:
        `t`, `df`, `p`, `d` and `d_ci`. All are None if the values are too few, or all the same.
    """
    if len(values) < 2 or np.ptp(values) < _TINY:
        return dict.fromkeys(_NO_TEST)
    return _test_from_d((values.mean() - level) / values.std(ddof=1), len(values), len(values) - 1)


def two_samples(a: Floats, b: Floats) -> dict[str, Any]:
    """Compare two groups by Student's test, as the papers do. d uses the pooled SD.

    Returns:
        The keys of `one_sample` and, if there is a test, Welch's test under `welch`.
    """
    df = len(a) + len(b) - 2
    if min(len(a), len(b)) < 2 or max(np.ptp(a), np.ptp(b)) < _TINY:
        return dict.fromkeys(_NO_TEST)
    difference = a.mean() - b.mean()
    sd = math.sqrt((len(a) * a.var() + len(b) * b.var()) / df)
    squared_errors = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
    t = float(difference / math.sqrt(squared_errors.sum()))
    welch_df = float(
        squared_errors.sum() ** 2 / (squared_errors**2 / [len(a) - 1, len(b) - 1]).sum()
    )
    welch = {"statistic": t, "df": welch_df, "p": two_tailed(t, welch_df)}
    return _test_from_d(difference / sd, 1 / (1 / len(a) + 1 / len(b)), df) | {"welch": welch}


def two_tailed(t: float, df: float) -> float:
    """Return the two-tailed p-value of t."""
    return float(2 * special.stdtr(df, -abs(t)))


def holm(p: Floats) -> Floats:
    """Return a family of p-values after Holm's correction, in the order given."""
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def _test_from_d(d: float, size: float, df: int) -> dict[str, Any]:
    """Complete a test from Cohen's d and the effective sample size, for which t = d √size."""
    t = float(d * math.sqrt(size))
    ends = [_noncentrality(t, df, share) / math.sqrt(size) for share in (UPPER, 1 - UPPER)]
    return {"t": t, "df": df, "p": two_tailed(t, df), "d": float(d), "d_ci": ends}


def _noncentrality(t: float, df: int, share: float) -> float:
    """Return the noncentrality at which this `share` of t-values would fall below `t`."""

    def excess(noncentrality: float) -> float:
        below = float(special.nctdtr(df, noncentrality, t))
        # Far out in a tail the function gives NaN, where it is 0 or 1 to machine precision.
        return (float(noncentrality < t) if math.isnan(below) else below) - share

    search_radius = 5 * math.sqrt(1 + t**2 / (2 * df))
    return float(optimize.brentq(excess, t - search_radius, t + search_radius))
