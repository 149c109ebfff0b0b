"""Analysis of variance for any factors between and within participants.

Each within-participant effect is tested on its own orthonormal contrasts of a participant's
cells. Sums of squares are of type II, so unequal groups are weighted by their sizes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special

from duckrabbit.analysis.inference.intervals import UPPER, Floats

Term = tuple[str, ...]
_NOTHING = 1e-18


def anova(scores: Floats, between: pd.DataFrame, within: Mapping[str, int]) -> list[dict[str, Any]]:
    """Test every main effect and interaction that the data can tell apart.

    `scores` has a row a participant, and a column for each cell of the `within` factors, whose
    numbers of levels are given; the last factor changes fastest. `between` has a row a participant.
    """
    groups = list(_terms(list(between.columns)))
    full, rank = _fit(between, groups)
    tests = []
    for inner in _terms(list(within)):
        parts = [
            linalg.helmert(n, full=True)[slice(1, n) if name in inner else slice(1)]
            for name, n in within.items()
        ]
        weights: Any = np.ones((1, 1))
        for part in parts:
            weights = np.kron(weights, part)
        contrasts = scores @ weights.T
        residuals = contrasts - full @ (full.T @ contrasts)
        width, error = contrasts.shape[1], float((residuals**2).sum())
        for outer in groups:
            if not (*outer, *inner) or len(scores) <= rank or error < _NOTHING:
                continue
            others = [term for term in groups if not set(outer) <= set(term)]
            (without, rank_without), (own, own_rank) = (
                _fit(between, others),
                _fit(between, [*others, outer]),
            )
            if own_rank > rank_without:
                effect = float(
                    ((own.T @ contrasts) ** 2).sum() - ((without.T @ contrasts) ** 2).sum()
                )
                df = ((own_rank - rank_without) * width, (len(scores) - rank) * width)
                test = _f_test(max(effect, 0), error, *df)
                tests.append({"factors": [*outer, *inner], **test, **_sphericity(test, residuals)})
    return sorted(tests, key=lambda test: len(test["factors"]))


def _terms(factors: Sequence[str]) -> Iterator[Term]:
    for size in range(len(factors) + 1):
        yield from combinations(factors, size)


def _fit(between: pd.DataFrame, terms: Sequence[Term]) -> tuple[Floats, int]:
    """Return an orthonormal basis of the model with these terms, and its rank."""
    columns = [np.zeros((len(between), 0))]
    for term in terms:
        cells = (
            between.groupby(list(term)).ngroup().to_numpy() if term else np.zeros(len(between), int)
        )
        columns.append(np.eye(cells.max() + 1)[cells])
    basis = linalg.orth(np.hstack(columns)) if terms else columns[0]
    return basis, basis.shape[1]


def _f_test(effect: float, error: float, df1: int, df2: int) -> dict[str, Any]:
    f = (effect / df1) / (error / df2)
    shifts = [_noncentrality(f, df1, df2, share) for share in (UPPER, 1 - UPPER)]
    return {
        "statistic": f,
        "df": [df1, df2],
        "p": float(special.fdtrc(df1, df2, f)),
        "effect_size": effect / (effect + error),
        "effect_size_ci": [shift / (shift + df1 + df2 + 1) for shift in shifts],
    }


def _sphericity(test: Mapping[str, Any], residuals: Floats) -> dict[str, Any]:
    """Greenhouse and Geisser's correction, which matters from three levels on."""
    if residuals.shape[1] < 2:
        return {}
    spread = residuals.T @ residuals
    epsilon = float(np.trace(spread) ** 2 / (len(spread) * (spread**2).sum()))
    df1, df2 = (epsilon * df for df in test["df"])
    return {"epsilon": epsilon, "p_corrected": float(special.fdtrc(df1, df2, test["statistic"]))}


def _noncentrality(f: float, df1: int, df2: int, share: float) -> float:
    """The noncentrality at which this `share` of F-values fall below `f`; 0 if there is none."""

    def excess(centre: float) -> float:
        below = float(special.ncfdtr(df1, df2, centre, f))
        return (float(centre < df1 * f) if math.isnan(below) else below) - share

    if special.fdtr(df1, df2, f) <= share:
        return 0.0
    return float(optimize.brentq(excess, 0, 10 * df1 * f + 100))
