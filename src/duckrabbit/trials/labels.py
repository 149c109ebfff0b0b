"""One spelling for each label, whatever a spreadsheet did to it."""

import json
import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.core.io.header_rows import tidy_cell
from duckrabbit.trials.columns import LABELS
from duckrabbit.trials.diagnostics import Origin
from duckrabbit.trials.numbers import MISSING

_DECIMAL = re.compile(r"(-?[0-9]+)[.,]([0-9]+)")


def each_distinct(column: "pd.Series[str]", change: Callable[[str], Any]) -> "pd.Series[str]":
    """Apply a function to a column of text, once for each distinct value."""
    before = column.unique().tolist()
    after = [change(value) for value in before]
    if after == before:
        return column
    codes = pd.factorize(column)[0]
    return pd.Series(pd.array(after, dtype="str").take(codes), column.index, name=column.name)


def tidy_label(label: str) -> str:
    """A column of whole numbers with a gap in it is saved as 3.0, 5.0, ..., or as 3,0."""
    label = label.strip()
    if not (number := _DECIMAL.fullmatch(label)):
        return label
    whole, fraction = number.groups()
    return whole if not fraction.strip("0") else f"{whole}.{fraction}"


def comparable(value: str) -> str:
    """Spell a value so that what a spreadsheet does to it makes no difference."""
    return tidy_label(value).casefold()


def tidy_options(text: str) -> str | None:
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
    labels = [_option(label) for label in listed]
    return json.dumps(labels, ensure_ascii=False) if len(labels) == len(set(labels)) else None


@lru_cache(maxsize=65_536, typed=True)
def _option(label: str | float) -> str:
    return tidy_label(tidy_cell(label) if isinstance(label, str) else json.dumps(label))


def without_missing(column: "pd.Series[str]") -> "pd.Series[str]":
    """Empty the cells that say `NA` or the like."""
    return each_distinct(column, lambda value: "" if value.casefold() in MISSING else value)


def is_free_label(table: pd.DataFrame) -> "pd.Series[bool]":
    """Say which rows answer a question that has no options, and so no option to agree with."""
    keyless = (table["machine_label"] == "") | table["question"].str.startswith("free")
    return (table["question"] != "") & (table["options"] == "") & keyless


def offered_sets(options: "pd.Series[str]") -> "pd.Series[str]":
    """Sort each list of options, so that the same choice reads the same in whatever order."""
    return each_distinct(
        options, lambda text: text and json.dumps(sorted(json.loads(text)), ensure_ascii=False)
    )


def respelt_labels(table: pd.DataFrame, origin: Origin) -> dict[str, "pd.Series[str]"]:
    """Return the label columns, with each label spelt as its trial's options spell it.

    Where a trial has no options, labels that differ in letter case alone take the commonest
    spelling. `NA` and its like are empty cells, unless they are on offer or typed as free labels.
    """
    offers, sets = pd.factorize(offered_sets(table["options"]))
    spellings = [
        {label.casefold(): label for label in listed} | {label: label for label in listed}
        for listed in (json.loads(text or "[]") for text in sets.tolist())
    ]
    columns = {name: each_distinct(table[name], tidy_label) for name in LABELS}
    usual = usual_spellings(*columns.values())
    # A model's answer, where it chose among all labels, has to match the options shown to people.
    usual |= {label.casefold(): label for known in spellings for label in sorted(known.values())}
    typed = is_free_label(table)

    for name, column in columns.items():
        if (column == "").all():
            continue
        codes, labels = pd.factorize(column)
        cases, distinct = pd.factorize(offers * len(labels) + codes)
        spelt, offered = [], []
        names = labels.tolist()
        for case in distinct.tolist():
            known, label = spellings[case // len(names)], names[case % len(names)]
            found = known.get(label) or known.get(label.casefold())
            missing = label.casefold() in MISSING
            spelt.append(found or ("" if missing else usual[label.casefold()]))
            offered.append(bool(found) or missing or not known)
        result = pd.Series(pd.array(spelt, dtype="str").take(cases), table.index)
        if name == "response":
            result = result.mask(typed, table[name])
            rule = (
                "is not among that trial's options. Add it to them, or for a missed trial, "
                "leave it empty."
            )
            origin.refuse(table[name], ~pd.Series(np.array(offered, bool)[cases]), rule)
            emptied = (result == "") & (column != "")
            origin.note("a response such as NA counts as a missed trial.", emptied.sum())
        recased = (result != column) & (result != "") & ~typed
        origin.note(
            f"a {name} differs in letter case alone from another label, and counts as it.",
            recased.sum(),
        )
        columns[name] = result
    return columns


def usual_spellings(
    *columns: "pd.Series[str]", key: Callable[[str], str] = str.casefold
) -> dict[str, str]:
    """For each `key` of a value, return its commonest spelling; the last of them in a tie."""
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update({str(value): count for value, count in column.value_counts().items()})
    return {key(value): value for value in sorted(counts, key=lambda v: (counts[v], v))}
