"""Matrices of counts, such as CIFAR-10H's.

Each row is a stimulus, each column a label, and each cell the number of people who gave that
answer. Counts do not say who gave which answer.
"""

import json

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import MAX_ROWS, ROW_NAMES, column_key, too_many_rows
from duckrabbit.trials.columns import ANONYMOUS, KNOWN
from duckrabbit.trials.diagnostics import quote_option
from duckrabbit.trials.numbers import to_numbers
from duckrabbit.trials.sources.raw_table import RawTable

_STIMULUS_COLUMNS = (
    *("image", "image_id", "img", "picture", "stim", "stimulus_id"),
    *("item", "id", "index", "file", "filename", "name"),
)
# Columns that hold the right answer, and so no counts.
_TRUTH_COLUMNS = ("label", "class", "category", "target")
# A column whose name starts like this shows that the rows are trials.
_TRIAL_PREFIXES = ("subj", "partic", "resp", "answer", "trial", "choice", "rt")


def recognises(keys: set[str]) -> bool:
    """Return False: these column names are labels. `looks_like` tests the cells instead."""
    return False


def looks_like(raw: RawTable) -> bool:
    """Say whether the cells are counts, rather than trials that happen to be coded in numbers."""
    id_column, labels = _split_columns(raw)
    counts = raw.cells[labels]
    keys = [column_key(name) for name in labels]
    is_about_trials = (key.startswith(_TRIAL_PREFIXES) or key in _STIMULUS_COLUMNS for key in keys)
    if len(keys) < 2 or any(is_about_trials):
        return False
    if "response" in raw.reading.columns or raw.find("participant", "response"):
        return False
    if not all(cells.str.match(r"\d|$").mean() > 0.5 for _, cells in counts.items()):
        return False
    # Any DataFrame may have row numbers as its index, so those are no sign of stimulus ids.
    is_plain_index = (
        raw.path is None and id_column == ROW_NAMES and raw.cells[ROW_NAMES].str.isdigit().all()
    )
    if id_column is not None and not is_plain_index:
        return _stimulus_ids(raw, id_column).is_unique
    # In counts, each stimulus has about as many answers as any other.
    totals = counts.apply(pd.to_numeric, errors="coerce").sum(axis=1)
    return all(map(str.isdigit, labels)) or bool(totals.max() <= 2 * totals.min())


def convert(raw: RawTable) -> pd.DataFrame:
    """Expand each count into that many rows."""
    id_column, columns = _split_columns(raw)
    labels = list(raw.reading.options or columns)
    if len(labels) != len(columns) or len(columns) < 2:
        raise UserError(
            f"{raw.origin.name} has {len(columns)} columns of counts. It needs two or more, and "
            "`Reading.options`, if given, needs one label for each."
        )
    if set(labels) == set(columns):
        labels = columns
    counts = np.column_stack([_read_counts(raw, name) for name in columns])
    if counts.sum() > MAX_ROWS:
        raise too_many_rows(f"{raw.origin.name}, at one row an answer,")
    _refuse_totals(raw, counts, columns)
    table = raw.take_columns()
    if id_column is None:
        raw.origin.note("the stimuli are named by their rows, counted from 0.")
        table["stimulus"] = [str(row) for row in range(len(table))]
    else:
        table["stimulus"] = _stimulus_ids(raw, id_column)
    raw.origin.note(
        f"read as counts of answers for the labels {', '.join(labels[:10])}"
        f"{', …' * (len(labels) > 10)}. Counts do not say who gave which answer, so there is no "
        "result for participants."
    )
    if (other := raw.find(*_TRUTH_COLUMNS)) and other not in raw.origin.columns.values():
        option = quote_option("columns", "true_label", other)
        raw.origin.note(f"{other} is not read. For the right answer, pass {option}.")
    raw.origin.note("left out, as nobody answered.", int((counts.sum(1) == 0).sum()))
    cell_of_answer = np.repeat(np.arange(counts.size), counts.astype(int).ravel())
    rows, label_indices = np.divmod(cell_of_answer, len(labels))
    return table.iloc[rows].assign(
        participant=ANONYMOUS,
        response=pd.array(labels, dtype="str").take(label_indices),
        options=json.dumps(labels),
    )


def _split_columns(raw: RawTable) -> tuple[str | None, list[str]]:
    """Return the column of stimulus ids, if there is one, and the columns of counts."""
    id_column = raw.name_of("stimulus", *_STIMULUS_COLUMNS)
    if id_column is None and ROW_NAMES in raw.cells:
        id_column = ROW_NAMES
    first = raw.cells.columns[0]
    if id_column is None and raw.reading.format and not raw.cells[first].str.match(r"\d*$").all():
        id_column = first
    not_labels = [id_column or "", *KNOWN, *_TRUTH_COLUMNS, *raw.reading.columns.values()]
    not_counts = {ROW_NAMES, *map(raw.find, not_labels)}
    return id_column, [name for name in raw.cells.columns if name not in not_counts]


def _stimulus_ids(raw: RawTable, id_column: str) -> "pd.Series[str]":
    return raw.cells[id_column] if id_column == ROW_NAMES else raw.column(id_column)


def _refuse_totals(raw: RawTable, counts: NDArray[np.float64], columns: list[str]) -> None:
    """Refuse a last row or column that sums the others, since every answer would count twice."""
    places = (raw.origin.row(raw.cells.index[-1]), f"column {columns[-1]}")
    for place, lines in zip(places, (counts, counts.T), strict=True):
        if len(lines) > 2 and lines[-1].any() and (lines[-1] == lines[:-1].sum(0)).all():
            raise UserError(f"{raw.origin.name}, {place} is the total of the others. Remove it.")


def _read_counts(raw: RawTable, name: str) -> "pd.Series[float]":
    counts = to_numbers(raw.cells[name], raw.origin).fillna(0)
    rule = "is not a count. Give the numbers of answers, not their shares."
    raw.origin.refuse(raw.cells[name], (counts < 0) | (counts % 1 != 0), rule)
    return counts
