"""Check a trial table and give its columns their types. Nothing is dropped or guessed silently."""

import re
from collections.abc import Hashable
from typing import Any

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.columns import (
    FORMAT_VERSION,
    HUMAN,
    KINDS,
    KNOWN,
    NUMBERS,
    REQUIRED,
    SWITCHES,
)
from duckrabbit.trials.diagnostics import Origin
from duckrabbit.trials.duplicates import settle_duplicates
from duckrabbit.trials.file_formats import as_text
from duckrabbit.trials.labels import (
    each_distinct,
    respelt_labels,
    tidy_label,
    tidy_options,
    usual_spellings,
    without_missing,
)
from duckrabbit.trials.numbers import MISSING, to_numbers

_NO = ("no", "n", "nein", "non", "none", "-", "false", "f", "falsch", "faux", "falso")
_FALSE = (*MISSING, *_NO, "0", "0.0", "0,0")
_TRUE = (
    "yes",
    "y",
    "ja",
    "oui",
    "true",
    "t",
    "wahr",
    "vrai",
    "verdadero",
    "vero",
    "1",
    "1.0",
    "1,0",
)
# R writes NA for an empty cell. In these columns it can mean nothing else.
_NEVER_NA = ("kind", "study", "question", "prompt", "flags", "choice_among", "image_file")
_ROUNDED_ID = r"\d(?:[.,]\d+)?E\+\d+"


def reading_notes(trials: pd.DataFrame) -> dict[Hashable, Any]:
    """Return what reading left on a table that a user has passed."""
    if not isinstance(trials, pd.DataFrame):
        raise UserError(
            f"trials must be a DataFrame, not {type(trials).__name__}. For a file, pass "
            "read_trials(PATH); for a study, export_trials(STUDY)."
        )
    return dict(trials.attrs)


def clean_trials(
    table: pd.DataFrame, origin: Origin, duplicates: str | None = None
) -> pd.DataFrame:
    """Return a copy with every known column: switches are booleans, numbers floats, the rest text.

    Absent text is empty. The index, which says where a fault is, stays as it was.
    """
    table = _with_known_columns(table, origin)
    if "format_version" in table:
        newer = to_numbers(table["format_version"], origin) > FORMAT_VERSION
        origin.refuse(table["format_version"], newer, "is a newer format. Upgrade duckrabbit.")
        del table["format_version"]
    for name in ("participant", "stimulus"):
        ids = table[name] = each_distinct(table[name], str.strip)
        origin.refuse(ids, ids == "", "is empty. Fill it in, or remove the row.")
        rule = "is an id that a spreadsheet has rounded. Go back to the original file."
        origin.refuse(ids, ids.str.fullmatch(_ROUNDED_ID), rule)
    for name in _NEVER_NA:
        table[name] = without_missing(table[name])

    kind = each_distinct(table["kind"], lambda kind: kind.strip().casefold() or HUMAN)
    origin.refuse(table["kind"], ~kind.isin(KINDS), f"is not a kind. Write: {', '.join(KINDS)}.")
    table["kind"] = kind
    for name in NUMBERS:
        table[name] = to_numbers(table[name], origin)
    origin.refuse(table["rt_ms"], table["rt_ms"] < 0, "is negative. Leave it empty if unknown.")
    for name in SWITCHES:
        table[name] = _switch(table[name], origin)
    table["excluded"] = each_distinct(table["excluded"], _reason)
    for name in ("condition", "round", "session", "block"):
        table[name] = _levels(table[name], origin)
    for name in ("question", "choice_among"):
        table[name] = each_distinct(table[name], str.casefold)
    stray = table["partner"].str.lower().isin(MISSING) & ~table["partner"].isin(
        table["participant"].unique().tolist()
    )
    table["partner"] = table["partner"].mask(stray, "")

    options = each_distinct(table["options"], tidy_options)
    rule = 'is not a JSON list of distinct labels, such as ["3", "5"].'
    origin.refuse(table["options"], options.isna(), rule)
    table["options"] = options
    return settle_duplicates(table.assign(**respelt_labels(table, origin)), origin, duplicates)


def _with_known_columns(table: pd.DataFrame, origin: Origin) -> pd.DataFrame:
    keys = {name: column_key(name) for name in table.columns}
    table = table.rename(columns={n: key if key in KNOWN else str(n) for n, key in keys.items()})
    if lacking := [name for name in REQUIRED if name not in table]:
        raise UserError(
            f"{origin.name} has no column named {lacking[0]}. It needs {', '.join(REQUIRED)}."
        )
    if len(twice := table.columns[table.columns.duplicated()]):
        raise UserError(f"{origin.name} has two columns for {twice[0]}. Rename or remove one.")
    typed = [name for name in table if name in NUMBERS and table[name].dtype.kind in "iuf"]
    clean = as_text(table.drop(columns=typed))
    # One column, which all the absent ones share.
    blank = pd.Series("", table.index, "str")
    absent = {name: blank for name in KNOWN if name not in table and name != "format_version"}
    clean = clean.assign(**{name: table[name].array for name in typed}, **absent)
    return clean[[*(n for n in KNOWN if n in clean), *(n for n in clean if n not in KNOWN)]]


def _switch(cells: "pd.Series[str]", origin: Origin) -> "pd.Series[bool]":
    folded = each_distinct(cells, str.casefold)
    origin.refuse(cells, ~folded.isin(_FALSE + _TRUE), "is neither true nor false. Write one.")
    return folded.isin(_TRUE)


def _reason(text: str) -> str:
    if text.casefold() in _TRUE:
        return "marked in the excluded column"
    return "" if text.casefold() in _FALSE else text


def _levels(cells: "pd.Series[str]", origin: Origin) -> "pd.Series[str]":
    given = without_missing(cells)
    origin.note(f"a {cells.name} such as NA counts as empty.", (given != cells).sum())
    tidy = each_distinct(given, tidy_label)
    usual = usual_spellings(tidy, key=_level_key)
    levels = each_distinct(tidy, lambda level: usual[_level_key(level)])
    note = f"a {cells.name} differs from another in letter case or closing zeros, and counts as it."
    origin.note(note, (levels != tidy).sum())
    return levels


def _level_key(level: str) -> str:
    """A and a can be two conditions, but Random and random are one, and so are 0.1 and 0.10."""
    if re.fullmatch(r"-?0\.[0-9]+", level):
        return level.rstrip("0")
    return level.casefold() if len(level) > 2 else level
