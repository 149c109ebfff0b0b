"""Each participant's rate in each cell of a design, and who lacks one."""

from collections.abc import Sequence

import pandas as pd

from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.data.factors import JOIN
from duckrabbit.core.ordering import natural_key

# In a design between participants, a few ids in two groups are slips, not a second design.
_WITHIN_FROM = 0.2


def cell_names(trials: pd.DataFrame, factors: Sequence[str]) -> "pd.Series[str]":
    """Join each trial's levels."""
    names = trials[factors[0]] if factors else pd.Series("", trials.index, "str")
    for name in factors[1:]:
        names = names + JOIN + trials[name]
    return names.rename("cell")


def is_within(trials: pd.DataFrame, levels: "pd.Series[str]") -> bool:
    """Say whether the same participants have several of these levels."""
    return bool((levels.groupby(trials["participant"]).nunique() > 1).mean() >= _WITHIN_FROM)


def cell_rates(trials: pd.DataFrame, cells: "pd.Series[str]") -> pd.DataFrame:
    """Return a row a participant and a column a cell, with NaN where they gave no answer.

    A cell of missed trials is like an absent one: neither says how the participant would have done.
    """
    scores = trials.groupby([trials["participant"], cells]).agg(
        rate=("hit", "mean"), answered=("answered", "any")
    )
    return scores["rate"].where(scores["answered"]).unstack()


def incomplete(rates: pd.DataFrame) -> dict[str, str]:
    """Return, for each participant who lacks a cell, which they lack."""
    empty = rates.isna()
    return {
        str(name): "has no answer" + (f" in {', '.join(lacks)}" if any(lacks) else "")
        for name, row in empty[empty.any(axis=1)].iterrows()
        for lacks in [rates.columns[row.to_numpy(bool)].tolist()]
    }


def listed(dropped: dict[str, str]) -> list[Block]:
    """Return who was dropped and why, as results.json has it."""
    return [
        {"participant": name, "reason": dropped[name]} for name in sorted(dropped, key=natural_key)
    ]
