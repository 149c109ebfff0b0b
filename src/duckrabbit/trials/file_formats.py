"""Files of every supported type, as tables of text that are indexed by row number."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import delimited_rows
from duckrabbit.core.io.encoding import encoding_of, read_text
from duckrabbit.core.io.header_rows import (
    HEADER_WITHIN,
    MOST_ROWS,
    IsHeader,
    Row,
    header_place,
    table_of,
    tidy_cell,
    too_many_rows,
)
from duckrabbit.trials.diagnostics import Origin
from duckrabbit.trials.options import Reading

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".npy")
MOST_BYTES = 2**30
CANNOT_READ = {".xls": "xlsx", ".ods": "xlsx", ".numbers": "xlsx", ".rds": "CSV", ".sav": "CSV"}
# Neither library has one error for a damaged file.
_DAMAGED = (OSError, EOFError, LookupError, SyntaxError, TypeError, ValueError, RuntimeError)


def require_readable_size(path: Path | str, size: int) -> None:
    """Refuse, before reading it, what is beyond the limit."""
    if size > MOST_BYTES:
        raise UserError(
            f"{path} holds {size / 2**30:.1f} GB, and the limit is {MOST_BYTES // 2**30} GB. "
            "Remove the columns that you do not need, or analyse it in parts."
        )


def read_cells(path: Path, is_header: IsHeader, reading: Reading, origin: Origin) -> pd.DataFrame:
    """Read a delimited, JSON, xlsx, Parquet or NumPy file."""
    suffix = path.suffix.lower()
    if suffix in CANNOT_READ:
        raise UserError(f"{path}: {suffix} cannot be read. Save it as {CANNOT_READ[suffix]}.")
    if suffix == ".parquet":
        return _parquet(path)
    if suffix == ".npy":
        return _array(path)
    if suffix == ".xlsx":
        return _workbook(path, is_header, reading, origin)
    encoding = encoding_of(path, reading.encoding)
    if encoding == "cp1252" and not reading.encoding:
        origin.note("read as Windows-1252. If its letters come out wrong, pass --encoding.")
    if suffix in (".json", ".jsonl") or _starts_like_json(path, encoding):
        return _json(path, encoding)
    with closing(delimited_rows(path, is_header, encoding)) as rows:
        return table_of(path, _headed(rows, reading, origin))


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Spell typed cells as a CSV would: nothing for a missing value, and JSON for a list."""
    columns = {name: _column_text(column) for name, column in table.items()}
    return pd.DataFrame(columns, table.index, copy=False)


def _column_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").astype("str")
    if column.dtype == object:
        return pd.Series([_text(cell) for cell in column], column.index, "str")
    codes, distinct = pd.factorize(column)
    texts = pd.array([*map(_text, distinct.tolist()), ""], dtype="str")
    return pd.Series(texts.take(codes), column.index)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return tidy_cell(cell)
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, list | tuple | dict | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if pd.isna(cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _headed(rows: Iterator[Row], reading: Reading, origin: Origin) -> Iterator[Row]:
    """Number the columns of a bare matrix of counts, whose first row is no header."""
    number, cells = next(rows)
    numbered, names = [str(place) for place in range(len(cells) + 1)], list(map(tidy_cell, cells))
    headers = (numbered[:-1], numbered[1:], list(reading.options))
    if names in headers or not all(name[:1].isdigit() for name in names):
        return chain([(number, cells)], rows)
    origin.note("the first row is read as counts. If it holds the labels, give them as --options.")
    return chain([(0, numbered[:-1]), (number, cells)], rows)


def _workbook(path: Path, is_header: IsHeader, reading: Reading, origin: Origin) -> pd.DataFrame:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        require_readable_size(f"{path}, unpacked,", unpacked)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            sheets = {each.title: _sheet_rows(each, is_header) for each in book.worksheets}
            rows = _chosen_sheet(origin, sheets, is_header, reading.sheet)
            return table_of(path, _headed(rows, reading, origin))
    except (zipfile.BadZipFile, zlib.error, *_DAMAGED) as error:
        raise UserError(f"{path} is not a readable workbook ({error}). Save it again.") from None


def _sheet_rows(sheet: Any, is_header: IsHeader) -> Iterator[Row]:
    # The size that a sheet states for itself can be wrong, and would cut rows off.
    sheet.reset_dimensions()
    rows = enumerate(([_text(cell) for cell in row] for row in sheet.values), 1)
    opening = list(islice(rows, HEADER_WITHIN))
    if any(any(cells) for _, cells in opening):
        first = header_place([cells for _, cells in opening], is_header)
        width = len(opening[first][1])
        for number, cells in chain(opening[first:], rows):
            yield number, cells + [""] * (width - len(cells))


def _chosen_sheet(
    origin: Origin, sheets: dict[str, Iterator[Row]], is_header: IsHeader, sheet: str | None
) -> Iterator[Row]:
    path = origin.name
    headers = {name: row for name, rows in sheets.items() if (row := next(rows, None))}
    if not headers:
        raise UserError(f"{path} is empty. Name a table that has a header row.")
    if sheet is not None and sheet not in headers:
        raise UserError(f"{path} has no filled sheet named '{sheet}'. {suggest(sheet, headers)}")
    known = [name for name, (_, cells) in headers.items() if is_header(cells)]
    tables = [name for name, (_, cells) in headers.items() if sum(map(bool, cells)) > 1]
    names = [sheet] if sheet is not None else known or tables or list(headers)
    if len(names) > 1:
        raise UserError(
            f"{path} has several sheets that could hold the trials: {', '.join(names)}. "
            "Choose one with --sheet."
        )
    if sheet is None and len(headers) > 1:
        others = ", ".join(name for name in headers if name != names[0])
        origin.note(f"the sheet {names[0]} is read, and not {others}; --sheet names another.")
    return chain([headers[names[0]]], sheets[names[0]])


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            if file.metadata.num_rows > MOST_ROWS:
                raise too_many_rows(path)
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            require_readable_size(f"{path}, unpacked,", sum(g.total_byte_size for g in groups))
            table: pd.DataFrame = file.read().to_pandas(integer_object_nulls=True)
    except (pyarrow.ArrowException, *_DAMAGED) as error:
        reason = str(error).strip()
        raise UserError(
            f"{path} is not a readable Parquet file ({reason}). Save it again."
        ) from None
    table = table.reset_index(drop=not any(table.index.names))
    return as_text(table.set_axis(range(1, len(table) + 1))).rename(columns=str)


def _array(path: Path) -> pd.DataFrame:
    cure = "It must be a matrix of counts, with a row a stimulus and a column a label."
    try:
        counts = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError):
        raise UserError(f"{path} is not a NumPy array of numbers. {cure}") from None
    if counts.ndim != 2 or counts.dtype.kind not in "iuf":
        raise UserError(f"{path} is not a matrix of numbers. {cure}")
    if len(counts) > MOST_ROWS:
        raise too_many_rows(path)
    return as_text(pd.DataFrame(np.array(counts), range(1, len(counts) + 1))).rename(columns=str)


def _starts_like_json(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding) as file:
        return "".join(file.read(200).split()).startswith(('[{"', '{"'))


def _json(path: Path, encoding: str) -> pd.DataFrame:
    """Read one list of trials, or several end to end, as JATOS saves them."""
    text, decoder = read_text(path, encoding).strip(), json.JSONDecoder()
    records: list[dict[str, Any]] = []
    end = 0
    while end < len(text):
        try:
            document, end = decoder.raw_decode(text, end)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON ({error}). Was it cut short?") from None
        end += len(text[end : end + 100]) - len(text[end : end + 100].lstrip())
        if isinstance(document, dict):
            document = document.get("trials", [document])
        if not isinstance(document, list) or not all(isinstance(row, dict) for row in document):
            raise UserError(f"{path} is not a list of trials. Save one JSON object for each trial.")
        records += document
    if len(records) > MOST_ROWS:
        raise too_many_rows(path)
    return as_text(pd.DataFrame(records, range(1, len(records) + 1), dtype=object))
