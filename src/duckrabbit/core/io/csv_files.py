"""CSV files, read as text and written so that a spreadsheet runs none of it."""

import csv
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.encoding import encoding_of
from duckrabbit.core.io.header_rows import (
    FORMULA,
    HEADER_WITHIN,
    ROW_NAMES,
    IsHeader,
    Row,
    column_key,
    header_place,
    table_of,
)

_DELIMITERS = (",", ";", "\t", "|")
_SPACED = re.compile(r'"[^"]*"( "[^"]*")+|[\d.e+]+( [\d.e+]+)+')
_ESCAPE = re.compile(f"^(?={FORMULA})")
# Browser experiments store whole pages and pictures in a cell.
_LONGEST_CELL = 1 << 24


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write UTF-8 CSV. Text that starts like a formula gains a quote, which reading removes."""
    safe = table.rename(columns=_cell)
    for column in safe.columns:
        # Most cells repeat, and formatting them one by one is what makes a large table slow.
        codes, distinct = pd.factorize(safe[column])
        safe[column] = np.array([*map(_cell, distinct.tolist()), ""], object)[codes]
    safe.to_csv(path, index=False, lineterminator="\n")


def read_text_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a delimited file that has the `required` columns, in any letter case."""
    wanted = {column_key(name): name for name in required}
    with closing(
        delimited_rows(path, lambda names: wanted.keys() <= set(map(column_key, names)))
    ) as rows:
        table = table_of(path, rows)
    table = table.drop(columns=ROW_NAMES, errors="ignore")
    table = table.rename(columns=lambda name: wanted.get(column_key(name), name))
    if lacking := [name for name in required if name not in table]:
        raise UserError(
            f"{path} has no column named {' or '.join(lacking)}. "
            f"Its header row needs at least: {', '.join(required)}."
        )
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"{path} has two columns named '{twice[0]}'. Rename or remove one.")
    return table


def delimited_rows(
    path: Path, is_header: IsHeader, encoding: str | None = None
) -> Generator[Row, None, None]:
    """Yield the header and the rows below it. Title lines above it are skipped."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    with path.open(encoding=encoding or encoding_of(path), newline="") as file:
        lines = (line.removeprefix("\ufeff") for line in file)
        opening = list(islice(lines, HEADER_WITHIN))
        if not any(line.strip() for line in opening):
            raise UserError(f"{path} is empty. Name a table that has a header row.")
        tries = [(place, mark) for place in range(len(opening)) for mark in _DELIMITERS]
        # R's write.table and NumPy's savetxt separate by spaces, but so does every title.
        tries += [(n, " ") for n, line in enumerate(opening[:1]) if _SPACED.fullmatch(line.strip())]
        first, mark = tries[header_place([_split(opening[n], m) for n, m in tries], is_header)]
        # Strictly, since a lenient reader lets one stray quote swallow the rows after it.
        reader = csv.reader(
            chain(opening[first:], lines), delimiter=mark, skipinitialspace=True, strict=True
        )
        number = first + 1
        try:
            for cells in reader:
                yield number, cells
                number = first + 1 + reader.line_num
        except csv.Error as error:
            raise UserError(f"{path}, row {number}: {error}. Mend the quotes there.") from None


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _cell(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return _ESCAPE.sub("'", cell) if isinstance(cell, str) else cell
