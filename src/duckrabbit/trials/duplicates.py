"""Telling a trial that was saved twice from a stimulus that was shown twice."""

import pandas as pd

from duckrabbit.trials.columns import ANONYMOUS, KNOWN, LOGS, MODEL
from duckrabbit.trials.diagnostics import Origin

_SHOWING = ["kind", "study", "participant", "condition", "round", "session", "block", "question"]
_SHOWING += ["stimulus", "prompt", "partner", "catch", "practice"]


def settle_duplicates(table: pd.DataFrame, origin: Origin, rule: str | None) -> pd.DataFrame:
    """Refuse duplicate trials, unless the `rule` is to `keep` them or to keep the `first`.

    A row is a duplicate if an earlier one has the same participant, stimulus, factors and trial
    number. Without trial numbers, the response and its time must be the same too.
    """
    asked = (table["kind"] != MODEL) & (table["participant"] != ANONYMOUS) & ~table["repeat"]
    again = asked & table.duplicated(["participant", "stimulus"], keep=False)
    if not again.any():
        return table
    rows = table.reset_index(drop=True)[again.to_numpy()]
    further = [name for name in table if name not in KNOWN + LOGS]
    numbered = rows["trial"].notna()
    same_trial = rows.duplicated([*_SHOWING, *further, "trial"])
    copied = rows.duplicated([*_SHOWING, *further, "trial", "response", "rt_ms", "options"])

    def in_table(marked: "pd.Series[bool]") -> "pd.Series[bool]":
        return marked.reindex(range(len(table)), fill_value=False).set_axis(table.index)

    duplicate = in_table(same_trial if rule == "first" else (same_trial & numbered) | copied)
    if rule == "first":
        origin.note("left out, as duplicates of earlier trials.", duplicate.sum())
        return table[~duplicate.to_numpy()]
    if rule is None:
        origin.refuse(
            table["participant"],
            duplicate,
            "has answered this trial already, in an earlier row. Pass --duplicates first to keep "
            "the first answer, or --duplicates keep if the stimulus was shown again.",
        )
    repeated = in_table(same_trial)
    if repeated.any():
        first = origin.place(table["stimulus"], repeated)
        origin.note(
            f"a participant answers the same stimulus again (first in {first}). Each answer "
            "counts; --duplicates first keeps only the first.",
            repeated.sum(),
        )
    return table.assign(repeat=table["repeat"].to_numpy() | repeated.to_numpy())
