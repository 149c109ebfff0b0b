"""Building and saving a trial table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.files import new_file, require_free_file
from duckrabbit.trials.columns import FORMAT_VERSION, KNOWN

_ALWAYS = ("participant", "stimulus", "response", "kind", "trial", "rt_ms", "catch", "excluded")


def table_from_rows(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """Make a table with the known columns first. Without rows, it still has its header."""
    present = dict.fromkeys([*_ALWAYS, *(name for row in rows for name in row)])
    known = [name for name in KNOWN if name in present]
    return pd.DataFrame(rows, columns=[*known, *(name for name in present if name not in KNOWN)])


def require_table_path(path: Path, *, overwrite: bool) -> None:
    """Refuse a path that is taken, or not a CSV's: `overwrite` must never reach a database."""
    if path.suffix.lower() not in ("", ".csv", ".txt"):
        raise UserError(f"A trial table is CSV, so it cannot be {path}. End the name in .csv.")
    require_free_file(path, overwrite=overwrite)


def write_trials(trials: pd.DataFrame, path: str | Path, *, overwrite: bool = False) -> None:
    """Save a table as CSV, whole or not at all.

    `image_file` is stored relative to the table, so the two can move together, and shared data
    does not spell out the researcher's home folder.
    """
    path = Path(path)
    require_table_path(path, overwrite=overwrite)
    table = trials.assign(format_version=FORMAT_VERSION)
    if "image_file" in table:
        relative = {
            file: Path(os.path.relpath(file, path.resolve().parent)).as_posix() if file else ""
            for file in table["image_file"].dropna().unique()
        }
        table["image_file"] = table["image_file"].map(relative)
    with new_file(path, overwrite=overwrite) as scratch:
        write_table(scratch, table)
