"""duckrabbit's own trial table, with the standard column names or with names that the user maps."""

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import ROW_NAMES, column_key
from duckrabbit.trials.columns import KNOWN, REQUIRED
from duckrabbit.trials.diagnostics import quote_option
from duckrabbit.trials.numbers import MISSING
from duckrabbit.trials.sources.raw_table import ASK_FOR_UNIT, RawTable

# Other names for the column of response times.
_IN_SECONDS = ("rt_s", "rt_sec", "rt_seconds")
_WITHOUT_UNIT = ("rt", "reaction_time", "response_time")
# What R and pandas call a column of row names once they have read it back.
_ROW_NUMBERS = (ROW_NAMES, "X", "...1", "Unnamed: 0")


def recognises(keys: set[str]) -> bool:
    return set(REQUIRED) <= keys


def convert(raw: RawTable) -> pd.DataFrame:
    """Rename the mapped columns, keep all further ones, and convert the times to milliseconds."""
    if missing := [name for name in REQUIRED if not raw.name_of(name)]:
        columns = [name for name in raw.cells.columns if name != ROW_NAMES]
        raise UserError(
            f"{raw.origin.name} has no column named {' or '.join(missing)}, and is no other "
            f"format that duckrabbit knows. Its columns are: {', '.join(columns[:40])}. "
            f"Say which is which, as in {quote_option('columns', missing[0], 'NAME')}. "
            'For a matrix of counts, pass `Reading(format="counts")`.'
        )
    rt_column = raw.name_of("rt_ms", *_IN_SECONDS, *_WITHOUT_UNIT)
    table = raw.take_columns(rt_ms=rt_column)
    used = {raw.find(name) for name in raw.origin.columns.values()} | set(_ROW_NUMBERS)
    further = [
        n for n in raw.cells if n not in used and n not in table and column_key(n) not in KNOWN
    ]
    table = pd.concat([table, raw.cells[further]], axis=1)
    key = column_key(rt_column)
    if rt_column and not (raw.reading.rt_unit or key in _IN_SECONDS or key.endswith("ms")):
        given = ~table["rt_ms"].str.lower().isin(MISSING)
        rule = f"could be seconds or milliseconds. {ASK_FOR_UNIT}"
        raw.origin.refuse(table["rt_ms"], given, rule)
    unit = "s" if key in _IN_SECONDS else "ms"
    return raw.with_rt_in_ms(table, unit, trusted="format_version" in table)
