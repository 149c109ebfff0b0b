"""From rows of cells, as people save them, to a table of text."""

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
"""The row number that an editor shows, and the cells."""
IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 30
MOST_ROWS = 5_000_000
ROW_NAMES = ""
"""The name of a first column that has none, such as R's row names or pandas's index."""

# A cell that a spreadsheet would run as a formula, or that already looks like an escaped one.
FORMULA = r"'*(?:[=@\t\r]|[+-](?!\d*\.?\d+(?:[eE][+-]?\d+)?$))"
_ESCAPED = re.compile(f"^'(?={FORMULA})")
_GORILLA_FOOTER = "END OF FILE"
_CHUNK = 10_000


def tidy_cell(cell: str) -> str:
    """Remove stray spaces and the guard on a formula, and spell each accent one way."""
    if not cell.isascii():
        # Files that were joined end to end have a byte-order mark at each seam.
        cell = unicodedata.normalize("NFC", cell.replace("\ufeff", "").replace("\u200b", ""))
    cell = cell.strip()
    return _ESCAPED.sub("", cell) if cell[:1] == "'" else cell


def column_key(name: object) -> str:
    """Spell a column's name so that letter case, spaces, dots and hyphens make no difference."""
    return re.sub(r"[\s._()-]+", "_", str(name).casefold()).strip("_")


def header_place(candidates: Sequence[list[str]], is_header: IsHeader) -> int:
    """Return the first candidate that is a header, or failing that, the first of the widest."""
    tidy = [[tidy_cell(cell) for cell in cells] for cells in candidates]
    known = (place for place, cells in enumerate(tidy) if is_header(cells))
    # An unnamed first column counts, or a header over row names would lose to the row below it.
    widths = [sum(map(bool, cells[1:])) + any(cells) for cells in tidy]
    return next(known, widths.index(max(widths)))


def too_many_rows(path: Path | str) -> UserError:
    """Return the error for a table beyond the limit."""
    return UserError(
        f"{path} has more than {MOST_ROWS:,} rows, which is the limit. Split it by study or "
        "condition, and analyse the parts."
    )


def table_of(path: Path, rows: Iterator[Row]) -> pd.DataFrame:
    """Make a table of tidy text from a header row and the rows below it, indexed by row number.

    Empty rows, repeats of the header and empty unnamed columns are skipped. Nothing is converted,
    so `007` and `NA` stay themselves.
    """
    header = [tidy_cell(cell) for cell in next(rows)[1]]
    opening = list(islice(rows, HEADER_WITHIN))
    if _has_row_names(header, opening):
        header.insert(0, ROW_NAMES)
    body = _body(path, header, chain(opening, rows))
    parts = [_part([], len(header))]
    while chunk := list(islice(body, _CHUNK)):
        parts.append(_part(chunk, len(header)))
        if (len(parts) - 2) * _CHUNK + len(chunk) > MOST_ROWS:
            raise too_many_rows(path)
    table = pd.concat(parts)
    unnamed = [place for place, name in enumerate(header) if not name]
    for place in unnamed:
        if place and (table[place] != "").any():
            raise UserError(f"{path}: column {place + 1} has values but no name. Name it.")
    table = table.drop(columns=[place for place in unnamed if (table[place] == "").all()])
    table.columns = pd.Index([header[int(place)] for place in table.columns])
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"{path} has two columns named '{twice[0]}'. Rename or remove one.")
    return table


def _has_row_names(header: list[str], opening: list[Row]) -> bool:
    """R's write.table numbers its rows, and gives those numbers no cell in the header."""
    filled = [cells for _, cells in opening if any(cells)]
    names = {cells[0] for cells in filled if len(cells) == len(header) + 1 and cells[0].isdigit()}
    return 1 < len(filled) == len(names) and any(cells[-1].strip() for cells in filled)


def _body(path: Path, header: list[str], rows: Iterable[Row]) -> Iterator[Row]:
    width, names = len(header), [column_key(name) for name in header if name]
    suspect = {"", column_key(_GORILLA_FOOTER), *names}

    @lru_cache(maxsize=4096)
    def key(cell: str) -> str:
        return column_key(tidy_cell(cell).strip('"'))

    for number, cells in rows:
        # Nearly every row passes on the evidence of its length and its first cell.
        if len(cells) == width and key(cells[0]) not in suspect:
            yield number, cells
            continue
        filled = [cell for cell in cells if tidy_cell(cell)]
        keys = [key(cell) for cell in filled]
        if not filled or filled == [_GORILLA_FOOTER] or keys == names:
            continue
        if sorted(keys) == sorted(names) and not all(map(str.isdigit, names)):
            raise UserError(
                f"{path}, row {number}: the header comes again, with its columns in another "
                "order. Keep the parts in separate files, and name their folder."
            )
        if len(cells) < width or any(map(tidy_cell, cells[width:])):
            raise UserError(
                f"{path}, row {number}: {len(cells)} cells, but the header has {width}. "
                "Give the row one cell for each column, and quote text that holds the delimiter."
            )
        yield number, cells[:width]


def _tidy_cells(cells: list[str]) -> list[str]:
    joined = "".join(cells)
    return list(map(str.strip if joined.isascii() and "'" not in joined else tidy_cell, cells))


def _part(rows: list[Row], width: int) -> pd.DataFrame:
    cells = np.array([cells for _, cells in rows], object).reshape(len(rows), width)
    columns = {}
    for place in range(width):
        codes, distinct = pd.factorize(cells[:, place])
        columns[place] = pd.array(_tidy_cells(distinct.tolist()), dtype="str").take(codes)
    return pd.DataFrame(columns, np.array([number for number, _ in rows], int))
