"""Turn rows of cells, as people save them, into a table of text.

This finds the header below any title lines, and skips blank rows and repeated headers. CSV files,
workbooks and DataFrames all pass through it, so they are read alike.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError

Row = tuple[int, list[str]]
"""A row's number, as an editor shows it, and its cells."""
IsHeader = Callable[[list[str]], bool]
"""Says whether these cells are the column names that the caller is looking for."""

HEADER_WITHIN = 30
"""How many rows, from the top, are searched for the header."""
MAX_ROWS = 5_000_000
ROW_NAMES = ""
"""The name of a first column that has none, such as R's row names or pandas's index."""

# The start of a cell that a spreadsheet would run as a formula, after any quotes that escape it.
# A number with a sign is no formula.
FORMULA = r"'*(?:[=@\t\r]|[+-](?!\d*\.?\d+(?:[eE][+-]?\d+)?$))"
_ESCAPING_QUOTE = re.compile(f"^'(?={FORMULA})")
_GORILLA_FOOTER = "END OF FILE"
_ROWS_PER_CHUNK = 10_000


def clean_cell(cell: str) -> str:
    """Strip spaces, invisible marks and the quote that escapes a formula; compose accents (NFC)."""
    if not cell.isascii():
        # Files that were joined end to end have a byte-order mark where each one began.
        cell = unicodedata.normalize("NFC", cell.replace("\ufeff", "").replace("\u200b", ""))
    cell = cell.strip()
    return _ESCAPING_QUOTE.sub("", cell) if cell[:1] == "'" else cell


def column_key(name: object) -> str:
    """Return the form in which column names are compared: `RT (ms)` and `rt.ms` are `rt_ms`."""
    return re.sub(r"[\s._()-]+", "_", str(name).casefold()).strip("_")


def find_header(candidates: Sequence[list[str]], is_header: IsHeader) -> int:
    """Return the index of the first row that `is_header`, or else of the first widest row."""
    rows = [[clean_cell(cell) for cell in cells] for cells in candidates]
    recognised = (index for index, cells in enumerate(rows) if is_header(cells))
    # The first cell counts even if it is empty. Otherwise a header above row names would be
    # narrower than the row below it.
    widths = [sum(map(bool, cells[1:])) + any(cells) for cells in rows]
    return next(recognised, widths.index(max(widths)))


def too_many_rows(name: Path | str) -> UserError:
    """Return the error for a table that has more than `MAX_ROWS` rows."""
    return UserError(
        f"{name} has more than {MAX_ROWS:,} rows, which is the limit. Split it by study or "
        "condition, and analyse the parts."
    )


def build_text_table(name: Path | str, rows: Iterator[Row]) -> pd.DataFrame:
    """Make a table of cleaned text, indexed by row number, from a header and the rows below it.

    Empty rows, repeats of the header and empty unnamed columns are skipped. No cell is converted
    to a number, so `007` and `NA` stay as they are. `name` is the table's name in messages.
    """
    header = [clean_cell(cell) for cell in next(rows)[1]]
    first_rows = list(islice(rows, HEADER_WITHIN))
    if _has_row_names(header, first_rows):
        header.insert(0, ROW_NAMES)
    data_rows = _data_rows(name, header, chain(first_rows, rows))
    chunks, n_rows = [_chunk_as_table([], len(header))], 0
    while chunk := list(islice(data_rows, _ROWS_PER_CHUNK)):
        chunks.append(_chunk_as_table(chunk, len(header)))
        n_rows += len(chunk)
        if n_rows > MAX_ROWS:
            raise too_many_rows(name)
    table = pd.concat(chunks)
    unnamed = [index for index, column in enumerate(header) if not column]
    for index in unnamed:
        if index and (table[index] != "").any():
            raise UserError(f"{name}: column {index + 1} has values but no name. Name it.")
    table = table.drop(columns=[index for index in unnamed if (table[index] == "").all()])
    table.columns = pd.Index([header[int(index)] for index in table.columns])
    require_distinct_columns(name, table)
    return table


def require_distinct_columns(name: Path | str, table: pd.DataFrame) -> None:
    """Refuse a table in which two columns have the same name."""
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise UserError(f"{name} has two columns named '{repeated[0]}'. Rename or remove one.")


def _has_row_names(header: list[str], first_rows: list[Row]) -> bool:
    """Detect the row numbers of R's write.table, for which the header has no cell."""
    filled = [cells for _, cells in first_rows if any(cells)]
    names = {cells[0] for cells in filled if len(cells) == len(header) + 1 and cells[0].isdigit()}
    return 1 < len(filled) == len(names) and any(cells[-1].strip() for cells in filled)


def _data_rows(name: Path | str, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the rows that hold data, and refuse a row that does not fit the header."""
    width, header_keys = len(header), [column_key(column) for column in header if column]
    suspect_first_cells = {"", column_key(_GORILLA_FOOTER), *header_keys}

    @lru_cache(maxsize=4096)
    def key(cell: str) -> str:
        return column_key(clean_cell(cell).strip('"'))

    for number, cells in rows:
        # For speed: the length and the first cell show that nearly every row is data.
        if len(cells) == width and key(cells[0]) not in suspect_first_cells:
            yield number, cells
            continue
        filled = [cell for cell in cells if clean_cell(cell)]
        keys = [key(cell) for cell in filled]
        if not filled or filled == [_GORILLA_FOOTER] or keys == header_keys:
            continue
        if sorted(keys) == sorted(header_keys) and not all(map(str.isdigit, header_keys)):
            raise UserError(
                f"{name}, row {number}: the header comes again, with its columns in another "
                "order. Keep the parts in separate files, and name their folder."
            )
        if len(cells) < width or any(map(clean_cell, cells[width:])):
            raise UserError(
                f"{name}, row {number}: {len(cells)} cells, but the header has {width}. "
                "Give the row one cell for each column, and quote text that holds the delimiter."
            )
        yield number, cells[:width]


def _chunk_as_table(rows: list[Row], width: int) -> pd.DataFrame:
    """Make a table with numbered columns. Each distinct value of a column is cleaned once."""
    cells = np.array([cells for _, cells in rows], object).reshape(len(rows), width)
    columns = {}
    for index in range(width):
        codes, distinct = pd.factorize(cells[:, index])
        columns[index] = pd.array(_clean_cells(distinct.tolist()), dtype="str").take(codes)
    return pd.DataFrame(columns, np.array([number for number, _ in rows], int))


def _clean_cells(cells: list[str]) -> list[str]:
    """Apply `clean_cell`, or the faster `str.strip` where that gives the same."""
    joined = "".join(cells)
    return list(map(str.strip if joined.isascii() and "'" not in joined else clean_cell, cells))
