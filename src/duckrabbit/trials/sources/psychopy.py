"""PsychoPy's and Pavlovia's wide CSV: a column for every component, and times in seconds."""

import re

import pandas as pd

from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.labels import each_distinct
from duckrabbit.trials.sources.sheet import Sheet

_LOOP = ("_thisn", "_thistrialn", "_this_n")
_RESPONSE = re.compile(r"(.+)_(?:keys|response|clicked_name|text)")
_LIST_OF_ONE = re.compile(r"""\[\s*(?:u?'([^']*)'|"([^"]*)"|([^,'"]*))\s*\]""")


def recognises(keys: set[str]) -> bool:
    looped = any(key.endswith(_LOOP) for key in keys)
    return looped or "psychopyversion" in keys


def convert(sheet: Sheet) -> pd.DataFrame:
    participants = sheet.participants()
    stimulus = sheet.stimuli("routines that show no stimulus")
    components = [name for name in sheet.cells.columns if _RESPONSE.fullmatch(column_key(name))]
    response = sheet.the_one("response", [n for n in components if (sheet.cells[n] != "").any()])
    _keep_own_loop(sheet, response, components)
    component = _RESPONSE.fullmatch(column_key(response))
    times = [f"{component[1]}.rt", f"{component[1]}.time"] if component else []
    table = sheet.take(
        stimulus=stimulus,
        response=response,
        rt_ms=sheet.named("rt_ms", *times),
        true_label=sheet.named("true_label", "corrAns"),
    )
    table["participant"] = participants
    if "trial" not in table:
        table["trial"] = table.groupby("participant").cumcount() + 1
    for name in table.columns.intersection(["response", "rt_ms"]):
        table[name] = each_distinct(table[name], _single)
        rule = "holds several responses. Keep the one that counts, in a column of its own."
        sheet.origin.refuse(table[name], table[name].str.startswith("["), rule)
    in_ms = column_key(sheet.origin.columns.get("rt_ms", "")).endswith("ms")
    return sheet.with_times(table, "ms" if in_ms else "s")


def _keep_own_loop(sheet: Sheet, response: str, components: list[str]) -> None:
    """A practice loop may show its stimuli under the same name, and take answers under another."""
    answered = sheet.column(response) != ""
    loops = [name for name in sheet.cells.columns if column_key(name).endswith(_LOOP)]
    filled = sheet.cells[loops or components] != ""
    others = filled.loc[:, ~filled[answered].any()]
    if answered.any():
        sheet.keep(~others.any(axis=1), f"trials of a loop that {response} takes no part in")


def _single(cell: str) -> str:
    """A component that may record several presses writes a list, and None where it got none."""
    if one := _LIST_OF_ONE.fullmatch(cell):
        cell = "".join(one.groups(""))
    return "" if cell == "None" else cell
