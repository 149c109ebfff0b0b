"""Give each label one spelling, even if a spreadsheet changed its letter case or its decimals."""

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from duckrabbit.core.io.header_rows import clean_cell
from duckrabbit.trials.columns import LABELS
from duckrabbit.trials.diagnostics import TableOrigin
from duckrabbit.trials.numbers import MISSING

_DECIMAL = re.compile(r"(-?[0-9]+)[.,]([0-9]+)")


def map_distinct(column: "pd.Series[str]", change: Callable[[str], Any]) -> "pd.Series[str]":
    """Apply a function to a column of text. For speed, each distinct value is passed once."""
    before = column.unique().tolist()
    after = [change(value) for value in before]
    if after == before:
        return column
    codes = pd.factorize(column)[0]
    return pd.Series(pd.array(after, dtype="str").take(codes), column.index, name=column.name)


def normalise_label(label: str) -> str:
    """Spell 3.0 and 3,0 as 3, and 0,5 as 0.5.

    pandas saves whole numbers as 3.0 if their column has an empty cell.
    """
    label = label.strip()
    if not (number := _DECIMAL.fullmatch(label)):
        return label
    whole, fraction = number.groups()
    return whole if not fraction.strip("0") else f"{whole}.{fraction}"


def match_key(value: str) -> str:
    """Return the form in which values are compared: `CAT` matches `cat`, and `3.0` matches `3`."""
    return normalise_label(value).casefold()


def normalise_options(text: str) -> str | None:
    """Return a list of options as plain JSON, or None if it is not a list of distinct labels."""
    if text.casefold() in (*MISSING, "[]"):
        return ""
    try:
        # pandas writes a list as Python would, in single quotes.
        listed = json.loads(text if '"' in text else text.replace("'", '"'))
    except (ValueError, RecursionError):
        return None
    if not isinstance(listed, list) or not all(isinstance(x, str | int | float) for x in listed):
        return None
    labels = [_normalise_option(label) for label in listed]
    return json.dumps(labels, ensure_ascii=False) if len(labels) == len(set(labels)) else None


@lru_cache(maxsize=65_536, typed=True)
def _normalise_option(label: str | float) -> str:
    return normalise_label(clean_cell(label) if isinstance(label, str) else json.dumps(label))


def without_missing(column: "pd.Series[str]") -> "pd.Series[str]":
    """Empty the cells that say `NA` or the like."""
    return map_distinct(column, lambda value: "" if value.casefold() in MISSING else value)


def is_free_label(table: pd.DataFrame) -> "pd.Series[bool]":
    """Say which rows are free labels: typed answers to a question that offered no options."""
    has_no_key = (table["machine_label"] == "") | table["question"].str.startswith("free")
    return (table["question"] != "") & (table["options"] == "") & has_no_key


def sorted_options(options: "pd.Series[str]") -> "pd.Series[str]":
    """Sort each list of options, so that lists which differ only in order become equal."""
    return map_distinct(
        options, lambda text: text and json.dumps(sorted(json.loads(text)), ensure_ascii=False)
    )


def unify_label_spellings(table: pd.DataFrame, origin: TableOrigin) -> dict[str, "pd.Series[str]"]:
    """Return the label columns, with each label spelt as its trial's options spell it.

    Where a trial has no options, labels that differ in letter case alone take the commonest
    spelling. `NA` and its like are empty cells, unless they are on offer or typed as free labels.
    """
    option_set_of_row, option_sets = pd.factorize(sorted_options(table["options"]))
    # For each set of options: from an option, or its lower case, to the option.
    option_spellings = [
        {label.casefold(): label for label in options} | {label: label for label in options}
        for options in (json.loads(text or "[]") for text in option_sets.tolist())
    ]
    columns = {name: map_distinct(table[name], normalise_label) for name in LABELS}
    fallback = commonest_spellings(*columns.values())
    # A model that chose among all labels has no options, but must match those shown to people.
    fallback |= {
        label.casefold(): label
        for options in option_spellings
        for label in sorted(options.values())
    }
    is_typed = is_free_label(table)

    for name, column in columns.items():
        if (column == "").all():
            continue
        result, is_valid = _respell(column, option_set_of_row, option_spellings, fallback)
        if name == "response":
            result = result.mask(is_typed, table[name])
            rule = (
                "is not among that trial's options. Add it to them, or for a missed trial, "
                "leave it empty."
            )
            origin.refuse(table[name], ~is_valid, rule)
            emptied = (result == "") & (column != "")
            origin.note("a response such as NA counts as a missed trial.", emptied.sum())
        recased = (result != column) & (result != "") & ~is_typed
        origin.note(
            f"a {name} differs in letter case alone from another label, and counts as it.",
            recased.sum(),
        )
        columns[name] = result
    return columns


def _respell(
    column: "pd.Series[str]",
    option_set_of_row: NDArray[np.intp],
    option_spellings: list[dict[str, str]],
    fallback: dict[str, str],
) -> tuple["pd.Series[str]", "pd.Series[bool]"]:
    """Return each row's label in its standard spelling, and whether the row's options allow it."""
    label_of_row, distinct_labels = pd.factorize(column)
    labels = distinct_labels.tolist()
    # For speed, each combination of a set of options and a label is looked up once.
    combination_of_row, combinations = pd.factorize(option_set_of_row * len(labels) + label_of_row)
    spellings, is_valid = [], []
    for combination in combinations.tolist():
        option_set, label_index = divmod(combination, len(labels))
        options, label = option_spellings[option_set], labels[label_index]
        option = options.get(label) or options.get(label.casefold())
        is_missing = label.casefold() in MISSING
        spellings.append(option or ("" if is_missing else fallback[label.casefold()]))
        is_valid.append(bool(option) or is_missing or not options)
    return (
        pd.Series(pd.array(spellings, dtype="str").take(combination_of_row), column.index),
        pd.Series(np.array(is_valid, bool)[combination_of_row], column.index),
    )


def commonest_spellings(
    *columns: "pd.Series[str]", key: Callable[[str], str] = str.casefold
) -> dict[str, str]:
    """For each `key` of a value, return its commonest spelling. A tie goes to the last in order."""
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update({str(value): count for value, count in column.value_counts().items()})
    return {key(value): value for value in sorted(counts, key=lambda v: (counts[v], v))}
