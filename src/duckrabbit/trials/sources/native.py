"""The trial table itself, under its own column names or under mapped ones."""

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import ROW_NAMES, column_key
from duckrabbit.trials.columns import KNOWN, REQUIRED
from duckrabbit.trials.numbers import MISSING
from duckrabbit.trials.sources.sheet import NAME_UNIT, Sheet

_IN_SECONDS = ("rt_s", "rt_sec", "rt_seconds")
_WITHOUT_UNIT = ("rt", "reaction_time", "response_time")
# What R and pandas call a column of row names once they have read it back.
_ROW_NUMBERS = (ROW_NAMES, "X", "...1", "Unnamed: 0")


def recognises(keys: set[str]) -> bool:
    return set(REQUIRED) <= keys


def convert(sheet: Sheet) -> pd.DataFrame:
    if lacking := [name for name in REQUIRED if not sheet.named(name)]:
        raise UserError(
            f"{sheet.path} has no column named {' or '.join(lacking)}, and is no other format "
            f"that duckrabbit knows. Its columns are: {', '.join(sheet.cells.columns[:40])}. "
            f"Say which is which, as in --column {lacking[0]}=NAME. For a matrix of counts, pass "
            "--format counts."
        )
    time = sheet.named("rt_ms", *_IN_SECONDS, *_WITHOUT_UNIT)
    table = sheet.take(rt_ms=time)
    used = {sheet.find(name) for name in sheet.origin.columns.values()} | set(_ROW_NUMBERS)
    further = [
        n for n in sheet.cells if n not in used and n not in table and column_key(n) not in KNOWN
    ]
    table = pd.concat([table, sheet.cells[further]], axis=1)
    key, ours = column_key(time), "format_version" in table
    if time and not (sheet.reading.rt_unit or key in _IN_SECONDS or key.endswith("ms")):
        given = ~table["rt_ms"].str.lower().isin(MISSING)
        sheet.origin.refuse(table["rt_ms"], given, f"could be seconds or milliseconds. {NAME_UNIT}")
    return sheet.with_times(table, "s" if key in _IN_SECONDS else "ms", trusted=ours)
