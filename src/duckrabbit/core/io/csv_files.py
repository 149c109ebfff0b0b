"""Read CSV files as text, and write them so that a spreadsheet runs no cell as a formula."""

import csv
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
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
    build_text_table,
    column_key,
    find_header,
    require_distinct_columns,
)

_DELIMITERS = (",", ";", "\t", "|")
# A line of quoted names, or of numbers, with spaces between them.
_SPACE_SEPARATED = re.compile(r'"[^"]*"( "[^"]*")+|[\d.e+]+( [\d.e+]+)+')
_BEFORE_FORMULA = re.compile(f"^(?={FORMULA})")
# Browser experiments store whole pages and pictures in a cell.
_LONGEST_CELL = 1 << 24
_LIMIT_LOCK = threading.RLock()


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write UTF-8 CSV. Text that starts like a formula gains a quote, which reading removes."""
    safe = table.rename(columns=_format_cell)
    for column in safe.columns:
        # Most cells repeat, so formatting each distinct value once is much faster.
        codes, distinct = pd.factorize(safe[column])
        safe[column] = np.array([*map(_format_cell, distinct.tolist()), ""], object)[codes]
    safe.to_csv(path, index=False, lineterminator="\n")


def read_text_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a delimited file as text, indexed by row number. It must have the `required` columns."""
    keys = set(map(column_key, required))
    with closing(delimited_rows(path, lambda names: keys <= set(map(column_key, names)))) as rows:
        return with_required_columns(path, build_text_table(path, rows), required)


def with_required_columns(
    name: Path | str, table: pd.DataFrame, required: Sequence[str]
) -> pd.DataFrame:
    """Find the `required` columns in any letter case and spell them as given. Drop row names."""
    spelling = {column_key(column): column for column in required}
    table = table.drop(columns=ROW_NAMES, errors="ignore")
    table = table.rename(columns=lambda column: spelling.get(column_key(column), column))
    if missing := [column for column in required if column not in table]:
        raise UserError(
            f"{name} has no column named {' or '.join(missing)}. "
            f"Its header row needs at least: {', '.join(required)}."
        )
    require_distinct_columns(name, table)
    return table


def delimited_rows(
    path: Path, is_header: IsHeader, encoding: str | None = None
) -> Generator[Row, None, None]:
    """Yield the header and the rows below it, whatever the delimiter. Title lines are skipped.

    Close the generator when done, as with `contextlib.closing`.
    """
    encoding = encoding or encoding_of(path)
    with _long_cells_allowed(), path.open(encoding=encoding, newline="") as file:
        lines = (line.removeprefix("\ufeff") for line in file)
        first_lines = list(islice(lines, HEADER_WITHIN))
        if not any(line.strip() for line in first_lines):
            raise UserError(f"{path} is empty. Name a table that has a header row.")
        start, delimiter = _find_header_and_delimiter(first_lines, is_header)
        # Without `strict`, one stray quote would swallow all the rows after it.
        reader = csv.reader(
            chain(first_lines[start:], lines),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        number = start + 1
        try:
            for cells in reader:
                yield number, cells
                number = start + 1 + reader.line_num
        except csv.Error as error:
            raise UserError(f"{path}, row {number}: {error}. Mend the quotes there.") from None


@contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """Raise the csv module's limit on a cell's length, which is one for the whole process.

    The lock keeps one thread from restoring the limit while another is still reading.
    """
    with _LIMIT_LOCK:
        before = csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _find_header_and_delimiter(lines: list[str], is_header: IsHeader) -> tuple[int, str]:
    """Try each line with each delimiter, and return the pair that best gives a header."""
    candidates = [(index, delimiter) for index in range(len(lines)) for delimiter in _DELIMITERS]
    # R's write.table and NumPy's savetxt separate cells by spaces. A title has spaces too, so
    # they count only on a first line that looks like the output of those two.
    if _SPACE_SEPARATED.fullmatch(lines[0].strip()):
        candidates.append((0, " "))
    rows = [_split(lines[index], delimiter) for index, delimiter in candidates]
    return candidates[find_header(rows, is_header)]


def _split(line: str, delimiter: str) -> list[str]:
    """Split one line into cells. A line that is not valid with this delimiter has none."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _format_cell(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return _BEFORE_FORMULA.sub("'", cell) if isinstance(cell, str) else cell
