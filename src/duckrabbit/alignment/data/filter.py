"""Which rows of a trial table a model can be fitted to."""

import pandas as pd

from duckrabbit.analysis.data.exclusions import Exclusions
from duckrabbit.analysis.data.prepare import CHOICE, prepare
from duckrabbit.core.errors import UserError
from duckrabbit.trials.clean import clean_trials, reading_notes
from duckrabbit.trials.columns import HUMAN, MODEL
from duckrabbit.trials.diagnostics import Origin, format_notes

_MOST_NAMED = 12


def usable_answers(trials: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the trials on which somebody labelled one image, and notes on all the others."""
    origin, read = Origin("The trial table"), reading_notes(trials)
    table = clean_trials(trials, origin)
    table = table[table["kind"] != MODEL]
    views = table["views"] != "" if "views" in table else False
    unfit = (table["prompt"] != "") | (table["question"] != "") | views
    origin.note("left out, as the task was not to label one image.", int(unfit.sum()))
    if len(table) and unfit.all():
        raise UserError(
            "No trial here asks for the label of one image, which is what a classifier predicts. "
            "Give the trials of a study such as bam-labels."
        )
    rows, _ = prepare(
        table[~unfit], origin, None, Exclusions(), read.get("same_participants", False)
    )
    rows = rows[rows["counted"] & (rows["task"] == CHOICE)]
    mixed = (rows["kind"] != HUMAN) & bool((rows["kind"] == HUMAN).any())
    origin.note("left out, as simulated observers are never pooled with people.", int(mixed.sum()))
    rows = rows[~mixed]
    if out := sorted(rows.loc[rows["excluded"] != "", "participant"].unique()):
        origin.note(f"left out, as the column `excluded` says: {listed(out)}.")
    rows = rows[rows["excluded"] == ""]
    origin.note("left out, as missed.", int((rows["response"] == "").sum()))
    rows = rows[rows["response"] != ""]
    if rows.empty:
        raise UserError(
            "No answer is left once missed trials and excluded participants are set aside. "
            "To keep those participants, empty the column `excluded`."
        )
    # In one order, so that the order of the rows changes nothing.
    rows = rows.sort_values(["participant", "stimulus", "response", "offer"], key=_as_text)
    return rows.reset_index(drop=True), [*read.get("notes", ()), *format_notes([origin])]


def listed(names: list[str]) -> str:
    """Join names, and count those that there is no room for."""
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _as_text(column: "pd.Series[str]") -> "pd.Series[str]":
    return column.astype("str")
