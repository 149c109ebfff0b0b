"""Two-tailed t-tests, with Cohen's d and its interval from the noncentral t distribution."""

import math
from typing import Any

import numpy as np
from scipy import optimize, special

from duckrabbit.analysis.inference.intervals import UPPER, Floats

_NO_TEST = ("t", "df", "p", "d", "d_ci")
# Rates that differ by less than this differ by rounding alone.
_SAME = 1e-12


def one_sample(values: Floats, level: float) -> dict[str, Any]:
    """Test a mean against `level`. On differences, this is the paired test and d is d_z."""
    if len(values) < 2 or np.ptp(values) < _SAME:
        return dict.fromkeys(_NO_TEST)
    return _test((values.mean() - level) / values.std(ddof=1), len(values), len(values) - 1)


def two_samples(a: Floats, b: Floats) -> dict[str, Any]:
    """Student's test, as the papers report it, with Welch's beside it. d uses the pooled SD."""
    df = len(a) + len(b) - 2
    if min(len(a), len(b)) < 2 or max(np.ptp(a), np.ptp(b)) < _SAME:
        return dict.fromkeys(_NO_TEST)
    difference = a.mean() - b.mean()
    sd = math.sqrt((len(a) * a.var() + len(b) * b.var()) / df)
    errors = np.array([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)])
    t = float(difference / math.sqrt(errors.sum()))
    welch_df = float(errors.sum() ** 2 / (errors**2 / [len(a) - 1, len(b) - 1]).sum())
    welch = {"statistic": t, "df": welch_df, "p": two_tailed(t, welch_df)}
    return _test(difference / sd, 1 / (1 / len(a) + 1 / len(b)), df) | {"welch": welch}


def two_tailed(t: float, df: float) -> float:
    """The p-value of t."""
    return float(2 * special.stdtr(df, -abs(t)))


def holm(p: Floats) -> Floats:
    """Holm's correction of a family of p-values."""
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def _test(d: float, size: float, df: int) -> dict[str, Any]:
    t = float(d * math.sqrt(size))
    ends = [_noncentrality(t, df, share) / math.sqrt(size) for share in (UPPER, 1 - UPPER)]
    return {"t": t, "df": df, "p": two_tailed(t, df), "d": float(d), "d_ci": ends}


def _noncentrality(t: float, df: int, share: float) -> float:
    """The noncentrality at which this `share` of t-values fall below `t`."""

    def excess(centre: float) -> float:
        below = float(special.nctdtr(df, centre, t))
        # Far out in a tail the function gives NaN, where it is 0 or 1 to machine precision.
        return (float(centre < t) if math.isnan(below) else below) - share

    reach = 5 * math.sqrt(1 + t**2 / (2 * df))
    return float(optimize.brentq(excess, t - reach, t + reach))
