"""`RawTable`: one input's cells under their own column names, and the steps to convert them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.header_rows import ROW_NAMES, column_key
from duckrabbit.trials.columns import KNOWN
from duckrabbit.trials.diagnostics import NoAnswers, TableOrigin, quote_option
from duckrabbit.trials.labels import map_distinct, match_key
from duckrabbit.trials.numbers import to_numbers
from duckrabbit.trials.options import Reading

IMAGE_SUFFIX = r"(?i)\.(?:png|jpe?g|gif|bmp|webp|tiff?|svg)\b"
ASK_FOR_UNIT = 'Pass `Reading(rt_unit="s")` or `Reading(rt_unit="ms")`.'
# A median response time beyond these limits suggests that the unit is wrong.
_TOO_FAST_MS, _TOO_SLOW_MS = 20, 200_000
# The usual names of the column of participants, in order of preference.
_PARTICIPANT_COLUMNS = (
    *("participant", "participant_id", "subject", "subject_id", "subjectid", "subj"),
    *("prolific_pid", "prolific_id", "workerid", "worker_id", "run_id"),
)


@dataclass
class RawTable:
    """An input that is being converted to a trial table.

    Below, a "standard" name is a column's name in the trial table, such as `rt_ms`.

    Attributes:
        cells: The rows that have not been left out so far, as text, indexed by row number.
        reading: The user's options.
        origin: Names the input in messages, and collects the notes.
        path: The file, or None for a DataFrame.
    """

    cells: pd.DataFrame
    reading: Reading
    origin: TableOrigin
    path: Path | None = None

    def find(self, *names: str) -> str | None:
        """Return the first of these columns that the input has, in the input's own spelling."""
        keys = {_loose_key(name): name for name in reversed(self.cells.columns) if name}
        found = (name if name in self.cells else keys.get(_loose_key(name)) for name in names)
        return next(filter(None, found), None)

    def column(self, name: str) -> "pd.Series[str]":
        """Return a column, or with `COLUMN.KEY`, one field of a column of JSON objects."""
        if found := self.find(name):
            return self.cells[found]
        parent, _, key = name.partition(".")
        if key and (found := self.find(parent)):
            fields = map_distinct(self.cells[found], lambda text: _json_field(text, key))
            if fields.notna().any():
                return fields.fillna("").rename(name)
        raise UserError(self._missing_column_message(name))

    def _missing_column_message(self, name: str) -> str:
        known = (column for column in self.cells.columns if column != ROW_NAMES)
        return f"{self.origin.name} has no column named '{name}'. {suggest(name, known, most=40)}"

    def name_of(self, standard: str, *usual: str) -> str | None:
        """Return the input's name for a standard column, if it has that column.

        The user's mapping comes first, then the standard name, then the `usual` names.
        """
        return self.reading.columns.get(standard) or self.find(standard, *usual)

    def choose_column(self, standard: str, candidates: list[str]) -> str:
        """Return the input's name for a standard column: by `name_of`, or the only candidate."""
        if name := self.name_of(standard):
            return name
        if len(candidates) != 1:
            filled = [str(name) for name, cells in self.cells.items() if (cells != "").any()]
            # With no candidate at all, the session may have ended before its first trial.
            raise (UserError if candidates else NoAnswers)(
                f"{self.origin.name} does not say which column holds the {standard}. Name it with "
                f"{quote_option('columns', standard, 'NAME')}. "
                f"{suggest(standard, candidates or filled, most=40)}"
            )
        self.origin.note(
            f"the {standard} is taken from {candidates[0]}; `Reading.columns` names another."
        )
        return candidates[0]

    def keep_stimulus_rows(self, reason: str) -> str:
        """Keep the rows that show a stimulus, and return the name of the column of stimuli.

        Unless it is named, that is the only column with names of image files. `reason` says, for
        the note, what the other rows are.
        """
        named = self.name_of("stimulus")
        if named and not self.find(named, named.partition(".")[0]):
            raise NoAnswers(self._missing_column_message(named))
        image_columns = [
            str(name)
            for name, cells in self.cells.items()
            if not named and cells.str.contains(IMAGE_SUFFIX).any()
        ]
        name = self.choose_column("stimulus", image_columns)
        stimuli = self.column(name)
        is_image = stimuli.str.contains(IMAGE_SUFFIX)
        any_text_counts = "stimulus" in self.reading.columns or not is_image.any()
        self.keep_rows(~stimuli.isin(["", "null"]) if any_text_counts else is_image, reason)
        return name

    def keep_rows(self, rows: "pd.Series[bool]", reason: str) -> None:
        """Keep these rows, and note the `reason` for leaving the others out."""
        self.origin.note(f"left out, as {reason}.", int((~rows).sum()))
        self.cells = self.cells[rows]

    def apply_where(self) -> None:
        """Keep the rows that `Reading.where` asks for."""
        for name, wanted in self.reading.where.items():
            is_one = isinstance(wanted, str) or not isinstance(wanted, Iterable)
            values = [str(wanted)] if is_one else list(map(str, wanted))
            column = self.column(str(name))
            rows = map_distinct(column, match_key).isin(map(match_key, values))
            if not rows.any():
                first = values[0] if values else "in an empty list"
                known = suggest(first, sorted(column.unique()))
                raise NoAnswers(f"{self.origin.name} has no row where {name} is {first}. {known}")
            self.keep_rows(rows, f"{name} is not {' or '.join(values)}")

    def take_columns(self, **input_names: str | None) -> pd.DataFrame:
        """Return a table of the columns that are needed, under their standard names.

        These are the columns that have a standard name already, those in `Reading.keep`, and those
        given here as `standard_name="name in the input"`. `Reading.columns` overrides them all.
        """
        further = [name for name in self.reading.keep if column_key(name) not in KNOWN]
        # A column that the user mapped to a further name is not also read as a standard one.
        set_aside = {
            self.find(name) for key, name in self.reading.columns.items() if key not in KNOWN
        }
        names = {
            key: name for key in (*KNOWN, *further) if (name := self.find(key)) not in set_aside
        }
        names |= {**input_names, **self.reading.columns}
        present = {key: name for key, name in names.items() if name}
        self.origin.columns |= present
        columns = {key: self.column(name) for key, name in present.items()}
        return pd.DataFrame(columns, self.cells.index, copy=False)

    def participant_ids(self) -> "pd.Series[str]":
        """Return each row's participant: from a column of ids, or else the input's own name."""
        if name := self.name_of("participant", *_PARTICIPANT_COLUMNS):
            ids = self.column(name)
            given = ids[ids != ""].unique()
            if len(given) or name in self.reading.columns.values():
                self.origin.columns["participant"] = name
                # An id that was asked for on one screen is saved on that row alone.
                return ids.replace("", given[0]) if len(given) == 1 else ids
        what, name = ("file", self.path.stem) if self.path else ("DataFrame", self.origin.name)
        self.origin.note(f"no column names the participant, so each {what} is taken as one person.")
        return pd.Series(name, self.cells.index, "str")

    def with_rt_in_ms(
        self, table: pd.DataFrame, unit: str, *, trusted: bool = False
    ) -> pd.DataFrame:
        """Convert the text in `rt_ms` to milliseconds, from `Reading.rt_unit` or else from `unit`.

        Times that are implausible in `unit` are refused, unless they are `trusted` because
        duckrabbit wrote them.
        """
        if "rt_ms" not in table:
            return table
        cells, seconds = table["rt_ms"], (self.reading.rt_unit or unit) == "s"
        times = to_numbers(cells, self.origin, seconds=seconds)
        times = (times * 1000).round(6) if seconds else times
        timed = times > 0
        if timed.any() and not (trusted or self.reading.rt_unit):
            median = times[timed].median()
            if median > _TOO_SLOW_MS if seconds else median < _TOO_FAST_MS:
                other = "milliseconds" if seconds else "seconds"
                self.origin.refuse(
                    cells, timed, f"and the other times look like {other}. {ASK_FOR_UNIT}"
                )
        return table.assign(rt_ms=times)


def _loose_key(name: str) -> str:
    """Ignore the breaks between words too, so that `machineLabel` matches `machine_label`."""
    return column_key(name).replace("_", "")


def _json_field(text: str, key: str) -> str | None:
    """Return one field of a JSON object as text, or None if `text` has no such field."""
    try:
        value = json.loads(text)[key]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return value.strip() if isinstance(value, str) else json.dumps(value).replace("null", "")
