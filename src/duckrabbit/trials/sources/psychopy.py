"""PsychoPy's and Pavlovia's wide CSV. Each component has its own columns; times are in seconds."""

import re

import pandas as pd

from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.labels import map_distinct
from duckrabbit.trials.sources.raw_table import RawTable

_LOOP_SUFFIXES = ("_thisn", "_thistrialn", "_this_n")
_RESPONSE_COLUMN = re.compile(r"(.+)_(?:keys|response|clicked_name|text)")
_LIST_OF_ONE = re.compile(r"""\[\s*(?:u?'([^']*)'|"([^"]*)"|([^,'"]*))\s*\]""")


def recognises(keys: set[str]) -> bool:
    has_loop = any(key.endswith(_LOOP_SUFFIXES) for key in keys)
    return has_loop or "psychopyversion" in keys


def convert(raw: RawTable) -> pd.DataFrame:
    """Keep the routines that show a stimulus, with the one response component filled on them."""
    participants = raw.participant_ids()
    stimulus = raw.keep_stimulus_rows("routines that show no stimulus")
    components = [
        name for name in raw.cells.columns if _RESPONSE_COLUMN.fullmatch(column_key(name))
    ]
    filled = [name for name in components if (raw.cells[name] != "").any()]
    response = raw.choose_column("response", filled)
    _keep_loop_of_response(raw, response, components)
    component = _RESPONSE_COLUMN.fullmatch(column_key(response))
    times = [f"{component[1]}.rt", f"{component[1]}.time"] if component else []
    table = raw.take_columns(
        stimulus=stimulus,
        response=response,
        rt_ms=raw.name_of("rt_ms", *times),
        true_label=raw.name_of("true_label", "corrAns"),
    )
    table["participant"] = participants
    if "trial" not in table:
        table["trial"] = table.groupby("participant").cumcount() + 1
    for name in table.columns.intersection(["response", "rt_ms"]):
        table[name] = map_distinct(table[name], _unwrap_list)
        rule = "holds several responses. Keep the one that counts, in a column of its own."
        raw.origin.refuse(table[name], table[name].str.startswith("["), rule)
    in_ms = column_key(raw.origin.columns.get("rt_ms", "")).endswith("ms")
    return raw.with_rt_in_ms(table, "ms" if in_ms else "s")


def _keep_loop_of_response(raw: RawTable, response: str, components: list[str]) -> None:
    """Leave out the rows of loops in which `response` is never filled.

    A practice loop may share the column of stimuli, but record its answers in another column.
    Its rows would then look like missed trials.
    """
    answered = raw.column(response) != ""
    loops = [name for name in raw.cells.columns if column_key(name).endswith(_LOOP_SUFFIXES)]
    filled = raw.cells[loops or components] != ""
    other_loops = filled.loc[:, ~filled[answered].any()]
    if answered.any():
        raw.keep_rows(
            ~other_loops.any(axis=1), f"trials of a loop that {response} takes no part in"
        )


def _unwrap_list(cell: str) -> str:
    """Read `['left']` as `left`, and `None` as no response. Longer lists stay as they are."""
    if one := _LIST_OF_ONE.fullmatch(cell):
        cell = "".join(one.groups(""))
    return "" if cell == "None" else cell
