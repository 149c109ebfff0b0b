"""Where a table came from, so that each fault and each note can name its place."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError

_EVERYDAY_WORDS = ("kind", "trial", "confidence", "catch", "practice", "repeat", "options")


class NoAnswers(UserError):
    """A file that may be an aborted session's. Among files that hold answers, it is only noted."""


@dataclass
class Origin:
    """A file's `name`, its own name for each of our `columns`, and the `notes` made on it.

    A note says what reading assumed or left out. It maps a sentence to the number of rows that
    it concerns, so that the same note on 200 files can be told once.
    """

    name: str
    columns: dict[str, str] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)

    def refuse(self, cells: "pd.Series[str]", wrong: "pd.Series[bool]", rule: str) -> None:
        """Raise for the first `wrong` cell. `cells` is named as its column, and indexed by row."""
        if wrong.any():
            value = str(cells.iloc[int(np.argmax(wrong))])
            shown = f"'{value if len(value) <= 60 else value[:59] + '…'}'" if value else "the cell"
            raise UserError(
                f"{self.name}, {self.place(cells, wrong)}: {shown} {rule}{self._or_rename(cells)}"
            )

    def _or_rename(self, cells: "pd.Series[str]") -> str:
        name = self.columns.get(str(cells.name))
        if name is None or cells.name not in _EVERYDAY_WORDS:
            return ""
        return f" If the column means something else, rename it: --column my_{cells.name}={name}"

    def place(self, cells: "pd.Series[str]", wrong: "pd.Series[bool]") -> str:
        """Name the row and the column of the first `wrong` cell."""
        column = self.columns.get(str(cells.name), cells.name)
        return f"row {cells.index[int(np.argmax(wrong))]}, column {column}"

    def note(self, text: str, rows: int | None = None) -> None:
        """Record a note, unless it concerns no rows."""
        if rows != 0:
            self.notes[text] = self.notes.get(text, 0) + int(rows or 0)


def format_notes(origins: list[Origin]) -> list[str]:
    """Return each distinct note once, with its files and rows."""
    sentences = []
    for text in dict.fromkeys(text for origin in origins for text in origin.notes):
        noted = [origin for origin in origins if text in origin.notes]
        others = f" and {len(noted) - 1} more" if len(noted) > 1 else ""
        rows = sum(origin.notes[text] for origin in noted)
        count = f", {rows:,} row{'s' * (rows > 1)}" if rows else ""
        sentences.append(f"{noted[0].name}{others}{count}: {text}")
    return sentences
