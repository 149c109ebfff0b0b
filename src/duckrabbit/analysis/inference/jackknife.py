"""Intervals that speak of new participants *and* new stimuli: the two-way jackknife.

Leave out each participant in turn, then each stimulus, then each pairing of the two. The first
two variances both hold the trial-to-trial noise, so the third takes one share of it away again
(Cameron, Gelbach & Miller 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from duckrabbit.analysis.inference.intervals import UPPER, Floats, wilson_ends

Codes = NDArray[np.intp]
_NOTHING = 1e-20


@dataclass(frozen=True, eq=False)
class Units:
    """For each trial, the number of its `person`, of its `stimulus` and of that pairing, `cell`."""

    person: Codes
    stimulus: Codes
    cell: Codes

    @classmethod
    def of(cls, people: Any, stimuli: Any) -> "Units":
        person, stimulus = pd.factorize(people)[0], pd.factorize(stimuli)[0]
        return cls(person, stimulus, pd.factorize(person * (stimulus.max() + 1) + stimulus)[0])

    def sums(self, values: ArrayLike) -> list[Floats]:
        """Sum a value of each trial by person, by stimulus and by cell."""
        weights = np.asarray(values, float)
        return [total(codes, weights) for codes in (self.person, self.stimulus, self.cell)]

    def of_cells(self, codes: Codes) -> Codes:
        """Given `person` or `stimulus`, return that of each cell."""
        owners = np.empty(self.cell.max() + 1, np.intp)
        owners[self.cell] = codes
        return owners


@dataclass(frozen=True, eq=False)
class Estimate:
    """A `value`, and its `shifts` when a person, a stimulus or a cell is left out.

    A shift is NaN for a unit that has no part in the estimate.
    """

    value: float
    shifts: Sequence[Floats]

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of two estimates on the same `Units`, paired wherever they share one."""
        shifts = [
            np.where(np.isnan(a) & np.isnan(b), np.nan, np.nan_to_num(a) - np.nan_to_num(b))
            for a, b in zip(self.shifts, other.shifts, strict=True)
        ]
        return Estimate(self.value - other.value, shifts)

    def as_share(self) -> dict[str, Any]:
        """Return the `mean` and `ci` of a value between 0 and 1."""
        ends = share_ends(self.value, *self._spread())
        return {"mean": self.value, "ci": [float(end) for end in ends]}

    def as_number(self, limit: float = 1) -> dict[str, Any]:
        """Return the `mean` and `ci` of a value within ±`limit`; no `ci` if nothing varied."""
        variance, df, _ = self._spread()
        half = special.stdtrit(df, UPPER) * np.sqrt(variance)
        ends = np.clip([self.value - half, self.value + half], -limit, limit)
        return {"mean": self.value, "ci": ends.tolist() if variance > _NOTHING else None}

    def _spread(self) -> tuple[Floats, Floats, Floats]:
        shifts = [each[~np.isnan(each)] for each in self.shifts]
        squares = [each.var() * len(each) if len(each) else 0.0 for each in shifts]
        return crossed_spread(squares, [len(each) for each in shifts])


def crossed_spread(squares: Sequence[Any], counts: Sequence[Any]) -> tuple[Floats, Floats, Floats]:
    """Return a variance, its degrees of freedom, and the number of the scarcer units.

    `squares` and `counts` are the sum of squares and the number of the shifts for people, stimuli
    and cells. The degrees of freedom are Satterthwaite's. A single person or stimulus has no
    variance to estimate, and the result says nothing about others.
    """
    dfs = [np.maximum(count - 1, 1) for count in counts]
    people, stimuli, cells = (
        square * (count - 1) / np.maximum(count, 1)
        for square, count in zip(squares, counts, strict=True)
    )
    variance = np.maximum(people + stimuli - cells, np.maximum(people, stimuli))
    df = variance**2 / np.maximum(people**2 / dfs[0] + stimuli**2 / dfs[1], _NOTHING**2)
    fewer, more = np.minimum(counts[0], counts[1]), np.maximum(counts[0], counts[1])
    units = np.maximum(np.where(fewer > 1, fewer, more), 1)
    return variance, np.maximum(df, np.maximum(units - 1, 1)), units


def share_ends(share: Any, variance: Floats, df: Floats, units: Floats) -> tuple[Floats, Floats]:
    """A Wilson interval at the effective sample size (Korn & Graubard 1998).

    It stays inside [0, 1], and is lopsided near the ends. Where nothing varied, only the number
    of independent `units` bounds the share.
    """
    varied = (variance > _NOTHING) & (share > 0) & (share < 1)
    size = np.where(varied, share * (1 - share) / np.maximum(variance, _NOTHING), units)
    return wilson_ends(share, size, special.stdtrit(np.where(varied, df, np.inf), UPPER))


def total(codes: Codes, values: ArrayLike) -> Floats:
    """Sum the values of each code."""
    return np.bincount(codes, np.asarray(values, float)).astype(float)


def pooled(units: Units, hits: ArrayLike, tries: ArrayLike, *, paired: bool = False) -> Estimate:
    """Estimate Σ hits / Σ tries over trials.

    In a `paired` statistic each trial counts its pairs with other people's trials. A person who
    leaves then takes as much from the others' sums as from their own.
    """
    tops, bottoms = units.sums(hits), units.sums(tries)
    reach = (2, 1, 2) if paired else (1, 1, 1)
    lost = [
        (k * top, k * bottom, bottom > 0)
        for k, top, bottom in zip(reach, tops, bottoms, strict=True)
    ]
    return _ratio(tops[0].sum(), bottoms[0].sum(), lost)


def mean_of_rates(units: Units, hits: ArrayLike, tries: ArrayLike) -> Estimate:
    """Estimate the mean over people of their own Σ hits / Σ tries."""
    (top, _, cell_top), (bottom, seen, cell_bottom) = units.sums(hits), units.sums(tries)
    rates = _divide(top, bottom)
    person, stimulus = units.of_cells(units.person), units.of_cells(units.stimulus)
    left = bottom[person] - cell_bottom
    # A person whose only stimulus is left out is left out too.
    drop, gone = (
        rates[person] - _divide(top[person] - cell_top, left),
        (left == 0) & (cell_bottom > 0),
    )
    lost = [
        (rates, (bottom > 0).astype(float), bottom > 0),
        (total(stimulus, drop), total(stimulus, gone), seen > 0),
        (drop, gone.astype(float), cell_bottom > 0),
    ]
    return _ratio(rates.sum(), int(np.count_nonzero(bottom)), lost)


def _ratio(top: float, bottom: float, lost: Sequence[tuple[Floats, Floats, Any]]) -> Estimate:
    value = float(top / bottom)
    shifts = [
        np.where(involved, _divide(value * tries - hits, bottom - tries), np.nan)
        for hits, tries, involved in lost
    ]
    return Estimate(value, shifts)


def _divide(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 1e-9)
