"""A file's cells on their way to becoming trials."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.header_rows import ROW_NAMES, column_key
from duckrabbit.trials.columns import KNOWN
from duckrabbit.trials.diagnostics import NoAnswers, Origin
from duckrabbit.trials.labels import comparable, each_distinct
from duckrabbit.trials.numbers import to_numbers
from duckrabbit.trials.options import Reading

IMAGE = r"(?i)\.(?:png|jpe?g|gif|bmp|webp|tiff?|svg)\b"
NAME_UNIT = "Pass --rt-unit s or --rt-unit ms."
# Nobody sees an image and answers so soon, or typically waits so long.
_TOO_FAST_MS, _TOO_SLOW_MS = 20, 200_000
_PARTICIPANT = ("participant", "participant_id", "subject", "subject_id", "subjectid", "subj")
_RECRUITED = ("prolific_pid", "prolific_id", "workerid", "worker_id", "run_id")


@dataclass
class Sheet:
    """The `cells` that are still in play, and what the researcher said of them."""

    path: Path
    cells: pd.DataFrame
    reading: Reading
    origin: Origin

    def find(self, *names: str) -> str | None:
        """Return the file's spelling of the first of these columns that it has."""
        keys = {_squeezed(name): name for name in reversed(self.cells.columns) if name}
        found = (name if name in self.cells else keys.get(_squeezed(name)) for name in names)
        return next(filter(None, found), None)

    def column(self, name: str) -> "pd.Series[str]":
        """Return a column, or with `COLUMN.KEY`, one field of a column of JSON objects."""
        if found := self.find(name):
            return self.cells[found]
        parent, _, key = name.partition(".")
        if key and (found := self.find(parent)):
            fields = each_distinct(self.cells[found], lambda text: _field(text, key))
            if fields.notna().any():
                return fields.fillna("").rename(name)
        raise UserError(self._no_column(name))

    def _no_column(self, name: str) -> str:
        known = (column for column in self.cells.columns if column != ROW_NAMES)
        return f"{self.path} has no column named '{name}'. {suggest(name, known, most=40)}"

    def named(self, ours: str, *usual: str) -> str | None:
        """Return the file's name for one of our columns: as mapped, as ours, or a usual one."""
        return self.reading.columns.get(ours) or self.find(ours, *usual)

    def the_one(self, ours: str, candidates: list[str]) -> str:
        """Return the file's name for a column that is the user's own, if only one could be it."""
        if name := self.named(ours):
            return name
        if len(candidates) != 1:
            filled = [str(name) for name, cells in self.cells.items() if (cells != "").any()]
            raise (UserError if candidates else NoAnswers)(
                f"{self.path} does not say which column holds the {ours}. Name it with "
                f"--column {ours}=NAME. {suggest(ours, candidates or filled, most=40)}"
            )
        self.origin.note(f"the {ours} is taken from {candidates[0]}; --column names another.")
        return candidates[0]

    def stimuli(self, others: str) -> str:
        """Keep the rows that show a stimulus, and return its column: by default, that of images."""
        named = self.named("stimulus")
        if named and not self.find(named, named.partition(".")[0]):
            raise NoAnswers(self._no_column(named))
        images = [
            str(name)
            for name, cells in self.cells.items()
            if not named and cells.str.contains(IMAGE).any()
        ]
        name = self.the_one("stimulus", images)
        shown = self.column(name)
        pictures = shown.str.contains(IMAGE)
        mapped = "stimulus" in self.reading.columns or not pictures.any()
        self.keep(~shown.isin(["", "null"]) if mapped else pictures, others)
        return name

    def keep(self, rows: "pd.Series[bool]", others: str) -> None:
        """Keep these rows, and note what the `others` were."""
        self.origin.note(f"left out, as {others}.", int((~rows).sum()))
        self.cells = self.cells[rows]

    def apply_where(self) -> None:
        """Keep the rows that `--where` asks for."""
        for name, wanted in self.reading.where.items():
            values = [wanted] if isinstance(wanted, str) else list(wanted)
            cells = each_distinct(self.column(name), comparable)
            rows = cells.isin(map(comparable, values))
            if not rows.any():
                known = suggest(values[0], sorted(self.column(name).unique()))
                raise NoAnswers(f"{self.path} has no row where {name} is {values[0]}. {known}")
            self.keep(rows, f"{name} is not {' or '.join(values)}")

    def take(self, **theirs: str | None) -> pd.DataFrame:
        """Return the columns that have our names, those given here, and those that were mapped."""
        kept = [name for name in self.reading.keep if column_key(name) not in KNOWN]
        renamed = {
            self.find(name) for ours, name in self.reading.columns.items() if ours not in KNOWN
        }
        names = {ours: name for ours in (*KNOWN, *kept) if (name := self.find(ours)) not in renamed}
        names |= {**theirs, **self.reading.columns}
        taken = {ours: name for ours, name in names.items() if name}
        self.origin.columns |= taken
        columns = {ours: self.column(name) for ours, name in taken.items()}
        return pd.DataFrame(columns, self.cells.index, copy=False)

    def participants(self) -> "pd.Series[str]":
        """Return who answered: the usual column of ids, or else the name of the file."""
        if name := self.named("participant", *_PARTICIPANT, *_RECRUITED):
            ids = self.column(name)
            given = ids[ids != ""].unique()
            if len(given) or name in self.reading.columns.values():
                self.origin.columns["participant"] = name
                # An id that was asked for on one screen is saved on that row alone.
                return ids.replace("", given[0]) if len(given) == 1 else ids
        self.origin.note("no column names the participant, so each file is taken as one person.")
        return pd.Series(self.path.stem, self.cells.index, "str")

    def with_times(self, table: pd.DataFrame, unit: str, *, trusted: bool = False) -> pd.DataFrame:
        """Turn the text in `rt_ms`, which is in `unit` unless the researcher says otherwise.

        Times that no person could have given in that unit are refused, unless they are `trusted`.
        """
        if "rt_ms" not in table:
            return table
        cells, seconds = table["rt_ms"], (self.reading.rt_unit or unit) == "s"
        times = to_numbers(cells, self.origin, seconds=seconds)
        times = (times * 1000).round(6) if seconds else times
        timed = times > 0
        if timed.any() and not (trusted or self.reading.rt_unit):
            typical = times[timed].median()
            if typical > _TOO_SLOW_MS if seconds else typical < _TOO_FAST_MS:
                other = "milliseconds" if seconds else "seconds"
                self.origin.refuse(
                    cells, timed, f"and the other times look like {other}. {NAME_UNIT}"
                )
        return table.assign(rt_ms=times)


def _squeezed(name: str) -> str:
    return column_key(name).replace("_", "")


def _field(text: str, key: str) -> str | None:
    try:
        value = json.loads(text)[key]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return value.strip() if isinstance(value, str) else json.dumps(value).replace("null", "")
