"""Numbers as spreadsheets in every country write them."""

import math

import pandas as pd

from duckrabbit.trials.diagnostics import Origin

MISSING = ("", "na", "n/a", "#n/a", "nan", "<na>", "null")
"""What R, Excel, pandas and JavaScript write for an empty cell, in lower case."""

_EITHER = r"-?[1-9]\d{0,2},\d{3}"
_DECIMAL_COMMA = r"-?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][+-]?\d+)?"
_THOUSANDS_COMMA = r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"
_THOUSANDS_POINT = r"-?[1-9]\d{0,2}(?:\.\d{3})+"


def to_numbers(
    cells: "pd.Series[str]", origin: Origin, *, seconds: bool = False
) -> "pd.Series[float]":
    """Read a column, with NaN where it is empty.

    `1,234` alone could be either of two numbers. The rest of the column has to show which mark
    the comma is, unless the column holds `seconds`, where a thousand would be absurd.
    """
    if pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
        numbers = cells.astype(float)
        origin.refuse(cells, numbers.abs() == math.inf, "is not a number. Write it as 1234.5.")
        return numbers
    if (cells == "").all():
        return pd.Series(math.nan, cells.index, name=cells.name)
    text = cells.mask(cells.str.lower().isin([*MISSING, "none", "undefined", "[]"]))
    text = text.str.replace("(\\d)[ '’\u00a0\u202f](\\d{3})", r"\1\2", regex=True)
    if text.str.contains(",", regex=False).any():
        either = text.str.fullmatch(_EITHER)
        decimal = (text.str.fullmatch(_DECIMAL_COMMA) & ~either).any()
        grouping = (text.str.fullmatch(_THOUSANDS_COMMA) & ~either).any()
        if decimal or (seconds and not grouping):
            grouped = text.str.fullmatch(f"{_DECIMAL_COMMA}|{_THOUSANDS_POINT}")
            text = text.mask(grouped, text.str.replace(".", "").str.replace(",", "."))
        else:
            # 812 beside 1,234 is a column of whole numbers; decimals would have a comma on each.
            hundreds = text.str.fullmatch(r"-?\d{3}(?:\.\d+)?").any()
            if not (grouping or hundreds):
                rule = "could have a decimal comma or a thousands mark. Write it as 1234.5."
                origin.refuse(cells, either, rule)
            text = text.mask(text.str.fullmatch(_THOUSANDS_COMMA), text.str.replace(",", ""))
    elif not seconds and (dotted := text.str.contains(".", regex=False)).any():
        # Beside 812, each of 1.234 and 12.045 is some thousands; 812.345 would be a decimal.
        grouped = text.str.fullmatch(r"[1-9]\d?\.\d{3}")
        if grouped.equals(dotted) and text.str.fullmatch(r"\d{3}").any():
            origin.note(f"a point in {cells.name} is read as a thousands mark.", dotted.sum())
            text = text.str.replace(".", "")
    plain = text.str.fullmatch(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
    origin.refuse(cells, text.notna() & ~plain, "is not a number. Write it as 1234.5.")
    return text.astype(float)
