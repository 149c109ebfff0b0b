"""Reading trials from files and folders, whichever tool wrote them."""

import json
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.clean import clean_trials
from duckrabbit.trials.columns import MODEL
from duckrabbit.trials.concat import Part, join_parts
from duckrabbit.trials.diagnostics import NoAnswers, Origin
from duckrabbit.trials.file_formats import read_cells, require_readable_size
from duckrabbit.trials.find_images import find_images
from duckrabbit.trials.folders import files_in
from duckrabbit.trials.labels import comparable, each_distinct
from duckrabbit.trials.options import Reading
from duckrabbit.trials.sources import SOURCES, Source, counts, native
from duckrabbit.trials.sources.sheet import Sheet

# A session that never began may leave a file of a byte-order mark and a line end.
_SMALLEST_TABLE = 6


def read_trials(*paths: str | Path, reading: Reading | None = None) -> pd.DataFrame:
    """Read files, and the files in folders, as one checked trial table.

    `attrs["notes"]` of the result lists whatever was assumed or left out.
    """
    return read_sources([Path(path) for path in paths], reading or Reading(), {})


def read_sources(
    paths: list[Path], reading: Reading, ready: Mapping[Path, pd.DataFrame]
) -> pd.DataFrame:
    """Do as `read_trials`, for `paths` and for tables that are `ready` in memory."""
    if reading.format not in (None, *SOURCES):
        raise UserError(
            f"There is no format '{reading.format}'. {suggest(str(reading.format), SOURCES)}"
        )
    notes: list[str] = []
    files = {
        file.resolve(): (file, file == path) for path in paths for file in files_in(path, notes)
    }
    size = sum(file.stat().st_size for file in files)
    require_readable_size(next(iter(files.values()))[0] if len(files) == 1 else "The input", size)
    parts, aborted = [], {}
    for file, named in files.values():
        try:
            parts.append(_read_file(file, named, reading))
        except NoAnswers as error:
            aborted[file] = error
    if aborted and not parts:
        raise next(iter(aborted.values()))
    for path, table in ready.items():
        origin = Origin(str(path))
        parts.append(Part(path, clean_trials(table, origin), origin, named=True))
    table = join_parts(_with_pictures(parts), reading)
    if aborted:
        notes.append(f"Left out, as no answers were found there: {', '.join(map(str, aborted))}.")
    table.attrs["notes"] += notes
    return table


def _read_file(path: Path, named: bool, reading: Reading) -> Part:
    def source_of(names: list[str]) -> Source | None:
        keys = set(map(column_key, names))
        keys |= {ours for ours, theirs in reading.columns.items() if column_key(theirs) in keys}
        return next((source for source in SOURCES.values() if source.recognises(keys)), None)

    if path.stat().st_size < _SMALLEST_TABLE:
        raise NoAnswers(f"{path} is empty. Name a table that holds answers.")
    origin = Origin(str(path))
    cells = read_cells(path, lambda names: source_of(names) is not None, reading, origin)
    if cells.empty and source_of(list(cells.columns)) is not native:
        raise NoAnswers(f"{path} has no rows. Name a table that holds answers.")
    sheet = Sheet(path, cells, reading, origin)
    sheet.apply_where()
    source = SOURCES.get(reading.format or "") or source_of(list(cells.columns))
    matrix = source is None and (path.suffix.lower() == ".npy" or counts.looks_like(sheet))
    table = (source or (counts if matrix else native)).convert(sheet)
    table["response"] = _recoded(table["response"], reading.recode)
    if reading.options and not matrix:
        table = _with_options(table, json.dumps(reading.options))
    table = clean_trials(table, origin, reading.duplicates)
    if table.empty:
        origin.note("holds no answers.")
    # As text, since a Path for each of 200,000 images takes seconds.
    folder = str(path.resolve().parent)
    locate = partial(os.path.join, folder)
    table["image_file"] = each_distinct(table["image_file"], lambda name: name and locate(name))
    return Part(path, table, origin, named)


def _with_options(table: pd.DataFrame, options: str) -> pd.DataFrame:
    """Fill in the options of people's choices. A model may have chosen among other labels."""
    blank = pd.Series("", table.index, "str")
    listed, free = (
        table.get("options", blank),
        table.get("question", blank).str.lower().str.startswith("free"),
    )
    asked = (listed == "") & (table.get("kind", blank).str.lower() != MODEL) & ~free
    return table.assign(options=listed.mask(asked, options))


def _recoded(responses: "pd.Series[str]", labels: Mapping[str, str]) -> "pd.Series[str]":
    by_key = {comparable(str(key)): str(label) for key, label in labels.items()}
    return each_distinct(responses, lambda response: by_key.get(comparable(response), response))


def _with_pictures(parts: list[Part]) -> list[Part]:
    """Look for the images that a table does not locate in a folder `images` beside it or above."""
    lacking = [part for part in parts if (part.table["image_file"] == "").all()]
    for folder in {part.path.resolve().parent for part in lacking}:
        places = (folder / "images", folder.parent / "images")
        if images := next(filter(Path.is_dir, places), None):
            tables = [part.table for part in lacking if part.path.resolve().parent == folder]
            files = find_images(images, {name for t in tables for name in t["stimulus"].unique()})
            for table in tables:
                table["image_file"] = table["stimulus"].map(files).astype("str").fillna("")
    return parts
