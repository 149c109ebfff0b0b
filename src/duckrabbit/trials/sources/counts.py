"""Count matrices such as CIFAR-10H's: a row a stimulus, a column a label, no participants."""

import json

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import MOST_ROWS, ROW_NAMES, column_key, too_many_rows
from duckrabbit.trials.columns import ANONYMOUS, KNOWN
from duckrabbit.trials.numbers import to_numbers
from duckrabbit.trials.sources.sheet import Sheet

_IDS = (
    *("image", "image_id", "img", "picture", "stim", "stimulus_id"),
    *("item", "id", "index", "file", "filename", "name"),
)
_NO_COUNTS = ("label", "class", "category", "target")
_OF_TRIALS = ("subj", "partic", "resp", "answer", "trial", "choice", "rt")


def recognises(keys: set[str]) -> bool:
    """The columns are the user's labels, so it is `looks_like` that has to tell, by the cells."""
    return False


def looks_like(sheet: Sheet) -> bool:
    """Say whether the cells are counts, rather than trials that happen to be coded in numbers."""
    ids, labels = _layout(sheet)
    counts = sheet.cells[labels]
    keys = [column_key(name) for name in labels]
    if len(keys) < 2 or any(key.startswith(_OF_TRIALS) or key in _IDS for key in keys):
        return False
    if "response" in sheet.reading.columns or sheet.find("participant", "response"):
        return False
    if not all(cells.str.match(r"\d|$").mean() > 0.5 for _, cells in counts.items()):
        return False
    if ids is not None:
        return (sheet.cells[ids] if ids == ROW_NAMES else sheet.column(ids)).is_unique
    totals = counts.apply(pd.to_numeric, errors="coerce").sum(axis=1)
    return all(map(str.isdigit, labels)) or bool(totals.max() <= 2 * totals.min())


def convert(sheet: Sheet) -> pd.DataFrame:
    ids, columns = _layout(sheet)
    labels = list(sheet.reading.options or columns)
    if len(labels) != len(columns) or len(columns) < 2:
        raise UserError(
            f"{sheet.path} has {len(columns)} columns of counts. It needs two or more, and "
            "--options, if given, needs one label for each."
        )
    if set(labels) == set(columns):
        labels = columns
    counts = np.column_stack([_whole_numbers(sheet, name) for name in columns])
    if counts.sum() > MOST_ROWS:
        raise too_many_rows(f"{sheet.path}, at one row an answer,")
    _refuse_totals(sheet, counts, columns)
    table = sheet.take()
    if ids is None:
        sheet.origin.note("the stimuli are named by their rows, counted from 0.")
        table["stimulus"] = [str(row) for row in range(len(table))]
    else:
        table["stimulus"] = sheet.cells[ids] if ids == ROW_NAMES else sheet.column(ids)
    sheet.origin.note(
        f"read as counts of answers for the labels {', '.join(labels[:10])}"
        f"{', …' * (len(labels) > 10)}. Counts do not say who gave which answer, so there is no "
        "result for participants."
    )
    if (other := sheet.find(*_NO_COUNTS)) and other not in sheet.origin.columns.values():
        sheet.origin.note(
            f"{other} is not read. For the right answer, pass --column true_label={other}."
        )
    sheet.origin.note("left out, as nobody answered.", int((counts.sum(1) == 0).sum()))
    rows, places = np.divmod(
        np.repeat(np.arange(counts.size), counts.astype(int).ravel()), len(labels)
    )
    return table.iloc[rows].assign(
        participant=ANONYMOUS,
        response=pd.array(labels, dtype="str").take(places),
        options=json.dumps(labels),
    )


def _layout(sheet: Sheet) -> tuple[str | None, list[str]]:
    """Return the column of stimulus ids, if there is one, and the columns of counts."""
    ids = sheet.named("stimulus", *_IDS)
    if ids is None and ROW_NAMES in sheet.cells:
        ids = ROW_NAMES
    first = sheet.cells.columns[0]
    if ids is None and sheet.reading.format and not sheet.cells[first].str.match(r"\d*$").all():
        ids = first
    other = {
        ROW_NAMES,
        *map(sheet.find, [ids or "", *KNOWN, *_NO_COUNTS, *sheet.reading.columns.values()]),
    }
    return ids, [name for name in sheet.cells.columns if name not in other]


def _refuse_totals(sheet: Sheet, counts: NDArray[np.float64], columns: list[str]) -> None:
    """A last row or column that sums the others would count every answer twice."""
    places = (f"row {sheet.cells.index[-1]}", f"column {columns[-1]}")
    for place, lines in zip(places, (counts, counts.T), strict=True):
        if len(lines) > 2 and lines[-1].any() and (lines[-1] == lines[:-1].sum(0)).all():
            raise UserError(f"{sheet.path}, {place} is the total of the others. Remove it.")


def _whole_numbers(sheet: Sheet, name: str) -> "pd.Series[float]":
    counts = to_numbers(sheet.cells[name], sheet.origin).fillna(0)
    rule = "is not a count. Give the numbers of answers, not their shares."
    sheet.origin.refuse(sheet.cells[name], (counts < 0) | (counts % 1 != 0), rule)
    return counts
