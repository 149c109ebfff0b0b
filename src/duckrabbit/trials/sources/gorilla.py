"""Gorilla's task data in long form, from Task Builder 1 or 2. Each event of a screen is a row."""

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.trials.diagnostics import quote_option
from duckrabbit.trials.labels import map_distinct, normalise_label
from duckrabbit.trials.sources.raw_table import RawTable

_PARTICIPANT = "Participant Private ID"
_NO_ANSWER = "events that are no answer to a stimulus"


def recognises(keys: set[str]) -> bool:
    return "participant_private_id" in keys and bool({"zone_type", "response_type"} & keys)


def convert(raw: RawTable) -> pd.DataFrame:
    """Keep the response events, and one row for each trial that timed out without a response."""
    event_column = raw.find("Zone Type", "Response Type")
    if event_column is None or not raw.find("Trial Number"):
        raise UserError(
            f"{raw.origin.name} is not Gorilla's task data. Download that, in long form."
        )
    stimulus = raw.keep_stimulus_rows(_NO_ANSWER)
    event = raw.column(event_column).str.lower()
    answered = event.str.startswith("response")
    timed_out = event.isin(["timedout", "timelimit_screen"])
    if flag := raw.find("Timed Out"):
        flagged = map_distinct(raw.column(flag), normalise_label).str.lower().isin(["1", "true"])
        answered, timed_out = answered & ~flagged, timed_out | flagged
    # The rows of one trial agree in the stimulus and in these columns.
    names = (_PARTICIPANT, "Tree Node Key", "Repeat Key", "display", "Trial Number")
    keys = [raw.column(stimulus), *(raw.column(name) for name in names if raw.find(name))]
    trial = event.groupby(keys).ngroup()
    if screen := raw.find("Screen Number", "Screen"):
        screens = raw.column(screen)
        first_answered = screens.where(answered).groupby(trial).transform("first")
        option = quote_option("where", screen, "NAME")
        rule = f"is a second screen with a response in one trial. Choose one: {option}."
        raw.origin.refuse(screens, answered & (screens != first_answered), rule)
    # A time limit also ends a fixation screen, so only a trial with no response at all is missed.
    missed = timed_out & ~answered.groupby(trial).transform("any")
    missed &= missed.groupby(trial).cumsum() == 1
    raw.keep_rows(answered | missed, _NO_ANSWER)
    table = raw.take_columns(
        participant=_PARTICIPANT,
        stimulus=stimulus,
        trial="Trial Number",
        rt_ms=raw.find("Reaction Time"),
        true_label=raw.name_of("true_label", "ANSWER", "Spreadsheet: ANSWER"),
        block=raw.name_of("block", "Tree Node Key"),
        session=raw.name_of("session", "Repeat Key"),
    )
    table.loc[missed[table.index], table.columns.intersection(["response", "rt_ms"])] = ""
    return raw.with_rt_in_ms(table, "ms")
