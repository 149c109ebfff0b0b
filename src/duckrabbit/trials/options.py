"""What a researcher can say about files that do not explain themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.columns import KNOWN

_CHOICES = {"rt_unit": ("ms", "s"), "duplicates": ("keep", "first")}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read trial files. The fields are the reading options of `duckrabbit analyze`.

    format: The kind of file, where its columns do not show it.
    columns: For a column of the trial table, the name that the files give it.
    where: For a column of the files, the value or values of the rows to keep.
    keep: Further columns to keep from another tool's files, as `--factor` does.
    options: The labels on offer, where the files do not list them.
    recode: For a response, such as a key, the label that it stands for.
    rt_unit: The unit of the response times, `s` or `ms`.
    duplicates: `keep` duplicate trials as repeated showings, or only the `first` of each.
    sheet: The sheet of a workbook.
    encoding: That of text files, where it is none of UTF-8, UTF-16 and Windows-1252.
    pool: All the files are one study.
    same_participants: An id that stands in several files or studies is one person.
    """

    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    keep: Sequence[str] = ()
    options: Sequence[str] = ()
    recode: Mapping[str, str] = field(default_factory=dict)
    rt_unit: str | None = None
    duplicates: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    pool: bool = False
    same_participants: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                option = name.replace("_", "-")
                raise UserError(f"--{option} cannot be '{value}'. {suggest(str(value), choices)}")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise UserError(
                f"There is no encoding '{self.encoding}'. Name one such as cp1251."
            ) from None
        given = self.options.split(",") if isinstance(self.options, str) else self.options
        labels = [str(label).strip() for label in given]
        if labels and (len(set(labels)) < max(2, len(labels)) or not all(labels)):
            raise UserError(
                "--options needs two or more distinct labels, such as cat,dog,bird, but has: "
                + ",".join(labels)
            )
        object.__setattr__(self, "options", tuple(labels))
        columns = {_ours(name): theirs for name, theirs in self.columns.items()}
        object.__setattr__(self, "columns", columns)


def _ours(name: str) -> str:
    """Any other name makes a further column, but one so close to ours is a slip."""
    key = {"rt": "rt_ms"}.get(column_key(name), column_key(name))
    close = get_close_matches(key, KNOWN, 1, 0.85) or [n for n in KNOWN if n == f"{key}_label"]
    if key not in KNOWN and close:
        raise UserError(f"The trial table has no column '{name}'. Did you mean '{close[0]}'?")
    return key if key in KNOWN else name
