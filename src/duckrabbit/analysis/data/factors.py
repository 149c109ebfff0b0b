"""The design that a table shows: its conditions, and the factors to compare."""

from collections.abc import Sequence

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.columns import KNOWN, LOGS, SIMULATED

ALL, JOIN = "all", " / "
MOST_CONDITIONS = 200
# Beyond these, a further column becomes a factor only when it is named.
_MOST_LEVELS_UNASKED, _MOST_FACTORS_UNASKED = 8, 2


def condition_names(trials: pd.DataFrame) -> "pd.Series[str]":
    """Name each row's study and condition. Simulated observers never share one with people."""
    keys = ["kind", "study", "condition"]
    cells = trials.loc[trials["counted"], keys].drop_duplicates()
    if len(cells) > MOST_CONDITIONS:
        raise UserError(
            f"The table has {len(cells):,} conditions, and the limit is {MOST_CONDITIONS}. If "
            "`condition` is not a condition, rename it; otherwise choose some with --where."
        )
    several_studies = cells.groupby("kind")["study"].transform("nunique") > 1
    several_conditions = cells.groupby(["kind", "study"])["condition"].transform("nunique") > 1
    names = []
    for (kind, study, condition), by_study, by_condition in zip(
        cells.itertuples(index=False, name=None), several_studies, several_conditions, strict=True
    ):
        parts = [study or "(none)"] * by_study + [condition or "(none)"] * by_condition
        marked = kind == SIMULATED and cells["kind"].nunique() > 1
        names.append((JOIN.join(parts) or ALL) + f" ({SIMULATED})" * marked)
    named = trials[keys].merge(cells.assign(group=pd.array(names, dtype="str")), "left", keys)
    return named["group"].fillna("").set_axis(trials.index)


def resolve_factors(trials: pd.DataFrame, asked: Sequence[str]) -> list[str]:
    """Return the table's spelling of each factor that the researcher named."""
    filled = [name for name in trials.columns if name == "condition" or (trials[name] != "").any()]
    columns = {column_key(name): name for name in filled}
    for name in asked:
        if column_key(name) not in columns:
            further = [n for n in columns.values() if n not in KNOWN or n in ("round", "block")]
            raise UserError(
                f"The table has no values for the factor '{name}'. "
                + (suggest(name, further) if further else "It has no further columns.")
            )
    return [columns[column_key(name)] for name in asked]


def design_factors(
    trials: pd.DataFrame, further: Sequence[str], asked: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the factors of one kind's counted trials, and notes on how they were chosen.

    They are the study, the condition or the columns that it is joined from, and the round. To
    these come the factors that were `asked` for, or if none was, `further` columns that were
    evidently part of the design, as long as that makes a two-way design at most.
    """
    parts = _parts_of_condition(trials, further) or ["condition"]
    factors = _distinct(trials, ["study", *parts, "round", *asked])
    designed = [n for n in further if not asked and n not in LOGS and _is_designed(trials, n)]
    extra = _distinct(trials, [*factors, *designed])[len(factors) :]
    if not extra:
        return factors, []
    if len(factors) + len(extra) > _MOST_FACTORS_UNASKED:
        return factors, [f"To compare by {' or '.join(extra)} as well, name it with --factor."]
    note = f"Taken as a factor: {', '.join(extra)}. " + (
        "`--factor condition` leaves it out."
        if factors
        else f"`--column condition={extra[0]}` gives each level its own results and figures."
    )
    return [*factors, *extra], [note]


def _parts_of_condition(trials: pd.DataFrame, further: Sequence[str]) -> list[str]:
    levels = trials["condition"].drop_duplicates()
    split = [level.split(JOIN) for level in levels]
    if len({len(parts) for parts in split}) > 1 or len(split[0]) < 2:
        return []
    columns = [*further, "block", "method", "guiding_model"]
    cases = {name: set(trials.groupby(["condition", name]).size().index) for name in columns}
    found = []
    for part in zip(*split, strict=True):
        wanted = set(zip(levels, part, strict=True))
        found.append(next((name for name in columns if cases[name] == wanted), None))
    return [name for name in found if name] if all(found) else []


def _distinct(trials: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Keep the columns that vary, and that do not merely restate an earlier one."""
    kept: list[str] = []
    for name in names:
        levels = trials[name].nunique()
        varies = levels - bool((trials[name] == "").any()) > 1
        if varies and name not in kept:
            twins = (
                trials[other].nunique() == levels == trials.groupby([other, name]).ngroups
                for other in kept
            )
            kept += [name] * (not any(twins))
    return kept


def _is_designed(trials: pd.DataFrame, name: str) -> bool:
    """A factor has no gaps, and is fixed for a person or a stimulus, or dealt evenly."""
    levels = trials[name].nunique()
    if (trials[name] == "").any():
        return False
    if not 1 < levels <= min(_MOST_LEVELS_UNASKED, trials["participant"].nunique() - 1):
        return False
    if any(
        trials.groupby([unit, name]).ngroups == trials[unit].nunique()
        for unit in ("participant", "stimulus")
    ):
        return True
    dealt = trials.groupby(["participant", name]).size()
    return bool((dealt == dealt.median()).mean() > 0.8)
