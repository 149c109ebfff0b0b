"""Read trials from files, folders and DataFrames, whichever tool wrote them."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.dataframes import has_row_numbers, read_dataframe
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.trials.clean import clean_trials
from duckrabbit.trials.columns import MODEL
from duckrabbit.trials.diagnostics import NoAnswers, TableOrigin
from duckrabbit.trials.find_images import find_images
from duckrabbit.trials.inputs.concat import InputTable, concat_inputs
from duckrabbit.trials.inputs.file_formats import read_cells, require_readable_size
from duckrabbit.trials.inputs.folders import files_in
from duckrabbit.trials.labels import map_distinct, match_key
from duckrabbit.trials.options import Reading
from duckrabbit.trials.sources import SOURCES, TrialFormat, counts, native
from duckrabbit.trials.sources.raw_table import RawTable

TrialSource = str | os.PathLike[str] | pd.DataFrame
"""A file of trials, a folder of such files, or a DataFrame."""

# In bytes. A session that never began may leave a file of only a byte-order mark and a line end.
_SMALLEST_TABLE = 6
# DataFrames are grouped into studies as if they were files in this folder.
_DATAFRAMES = Path("DataFrames")


def read_trials(*paths: TrialSource, reading: Reading | None = None) -> pd.DataFrame:
    """Read files, folders or DataFrames of trials as one checked trial table.

    Each input's format is recognised by its columns: the trial table itself, jsPsych, PsychoPy,
    Gorilla, model-vs-human, variMNIST or a matrix of counts. A DataFrame is read like the same
    table saved as CSV, and is not changed. Anything ambiguous raises `UserError`.

    Args:
        *paths: Any number of files (CSV, TSV, JSON, xlsx, Parquet or .npy), folders of such
            files, and DataFrames.
        reading: What the inputs do not say themselves, such as which column is which.

    Returns:
        One row for each answer, with every column of the trial table. `trial`, `rt_ms` and
        `confidence` are floats, NaN where unknown; `catch`, `practice` and `repeat` are booleans;
        the rest is text, empty where unknown. `attrs["notes"]` lists whatever was assumed or left
        out.

    Example:
        >>> import duckrabbit as dr
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"subj": [1, 1, 2], "stimulus": ["a", "b", "a"]})
        >>> frame["response"] = [3, None, 5]
        >>> trials = dr.read_trials(frame, reading=dr.Reading(columns={"participant": "subj"}))
        >>> trials[["participant", "stimulus", "response"]].to_numpy().tolist()
        [['1', 'a', '3'], ['1', 'b', ''], ['2', 'a', '5']]
    """
    for given in paths:
        if not isinstance(given, str | os.PathLike | pd.DataFrame):
            cure = " For several, write `read_trials(*tables)`."
            raise UserError(
                f"read_trials takes paths and pandas DataFrames, not {type(given).__name__}."
                + cure * isinstance(given, list | tuple)
            )
    if not isinstance(reading, Reading | None):
        raise UserError(
            f"`reading=` is of type {type(reading).__name__}. Pass a `duckrabbit.Reading(...)`."
        )
    return read_sources(paths, reading or Reading(), {})


def read_sources(
    sources: Sequence[TrialSource], reading: Reading, studies: Mapping[Path, pd.DataFrame]
) -> pd.DataFrame:
    """Do as `read_trials`, and add the tables exported from `studies`, which need no converting."""
    if reading.format not in (None, *SOURCES):
        raise UserError(
            f"There is no format '{reading.format}'. {suggest(str(reading.format), SOURCES)}"
        )
    notes: list[str] = []
    inputs, without_answers = [], []
    for name, read in _readers(sources, reading, notes):
        try:
            inputs.append(read())
        except NoAnswers as error:
            without_answers.append((name, error))
    if without_answers and not inputs:
        raise without_answers[0][1]
    for path, table in studies.items():
        origin = TableOrigin(str(path), has_reading=True)
        inputs.append(InputTable(path.resolve(), clean_trials(table, origin), origin, named=True))
    _fill_image_files([each for each in inputs if each.path.parent != _DATAFRAMES])
    table = concat_inputs(inputs, reading)
    if without_answers:
        names = ", ".join(name for name, _ in without_answers)
        notes.append(f"Left out, as no answers were found there: {names}.")
    table.attrs["notes"] += notes
    frames = [source for source in sources if isinstance(source, pd.DataFrame)]
    _keep_earlier_attrs(table, frames, alone=len(inputs) == 1)
    return table


def _readers(
    sources: Sequence[TrialSource], reading: Reading, notes: list[str]
) -> list[tuple[str, partial[InputTable]]]:
    """Return the name of each input, with the call that reads it. A repeated input counts once."""
    n_frames = len({id(source) for source in sources if isinstance(source, pd.DataFrame)})
    readers: dict[Path | int, tuple[str, partial[InputTable]]] = {}
    frame_numbers: dict[int, int] = {}
    for source in sources:
        if isinstance(source, pd.DataFrame):
            number = frame_numbers.setdefault(id(source), len(frame_numbers) + 1)
            name = f"DataFrame {number}" if n_frames > 1 else "DataFrame"
            readers[number] = name, partial(_read_frame, source, name, reading)
            continue
        for file in files_in(Path(source), notes):
            named = file == Path(source)
            readers[file.resolve()] = str(file), partial(_read_file, file, named, reading)
    files = [key for key in readers if isinstance(key, Path)]
    size = sum(file.stat().st_size for file in files)
    require_readable_size(readers[files[0]][0] if len(files) == 1 else "The input", size)
    return list(readers.values())


def _read_file(path: Path, named: bool, reading: Reading) -> InputTable:
    if path.stat().st_size < _SMALLEST_TABLE:
        raise NoAnswers(f"{path} is empty. Name a table that holds answers.")
    origin = TableOrigin(str(path), has_reading=True)
    cells = read_cells(path, lambda names: _format_of(names, reading) is not None, reading, origin)
    table = _convert(RawTable(cells, reading, origin, path), path.resolve().parent)
    return InputTable(path.resolve(), table, origin, named)


def _read_frame(frame: pd.DataFrame, name: str, reading: Reading) -> InputTable:
    origin = TableOrigin(name, has_reading=True, rows_by_position=not has_row_numbers(frame))
    table = _convert(RawTable(read_dataframe(name, frame), reading, origin), Path.cwd())
    return InputTable(_DATAFRAMES / name, table, origin, named=True)


def _convert(raw: RawTable, folder: Path) -> pd.DataFrame:
    """Turn one input's cells into a checked trial table. Its image paths start from `folder`."""
    reading, origin = raw.reading, raw.origin
    detected = _format_of(list(raw.cells.columns), reading)
    if raw.cells.empty and detected is not native:
        raise NoAnswers(f"{origin.name} has no rows. Name a table that holds answers.")
    raw.apply_where()
    trial_format = SOURCES.get(reading.format or "") or detected
    is_array = raw.path is not None and raw.path.suffix.lower() == ".npy"
    is_matrix = trial_format is None and (is_array or counts.looks_like(raw))
    table = (trial_format or (counts if is_matrix else native)).convert(raw)
    table["response"] = _recode(table["response"], reading.recode)
    if reading.options and not is_matrix:
        table = _fill_options(table, json.dumps(reading.options))
    table = clean_trials(table, origin, reading.duplicates)
    if table.empty:
        origin.note("holds no answers.")
    # The paths are joined as text, since making a Path for each of 200,000 images takes seconds.
    in_folder = partial(os.path.join, str(folder))
    table["image_file"] = map_distinct(table["image_file"], lambda name: name and in_folder(name))
    return table


def _format_of(column_names: list[str], reading: Reading) -> TrialFormat | None:
    """Return the first format that recognises these columns, given those that the user mapped."""
    keys = set(map(column_key, column_names))
    keys |= {ours for ours, theirs in reading.columns.items() if column_key(theirs) in keys}
    return next((each for each in SOURCES.values() if each.recognises(keys)), None)


def _fill_options(table: pd.DataFrame, options: str) -> pd.DataFrame:
    """Give `options` to the rows that list none, except for free labels and models' answers.

    A model may have chosen among other labels than people did.
    """
    blank = pd.Series("", table.index, "str")
    listed = table.get("options", blank)
    is_free = table.get("question", blank).str.lower().str.startswith("free")
    is_model = table.get("kind", blank).str.lower() == MODEL
    return table.assign(options=listed.mask((listed == "") & ~is_model & ~is_free, options))


def _recode(responses: "pd.Series[str]", labels: Mapping[str, str]) -> "pd.Series[str]":
    by_key = {match_key(str(key)): str(label) for key, label in labels.items()}
    return map_distinct(responses, lambda response: by_key.get(match_key(response), response))


def _fill_image_files(inputs: list[InputTable]) -> None:
    """Where a file names no image files, look in a folder `images` beside it or one level up."""
    unlocated = [each for each in inputs if (each.table["image_file"] == "").all()]
    for folder in {each.path.parent for each in unlocated}:
        candidates = (folder / "images", folder.parent / "images")
        if images := next(filter(Path.is_dir, candidates), None):
            tables = [each.table for each in unlocated if each.path.parent == folder]
            stimuli = {name for table in tables for name in table["stimulus"].unique()}
            files = find_images(images, stimuli)
            for table in tables:
                table["image_file"] = table["stimulus"].map(files).astype("str").fillna("")


def _keep_earlier_attrs(table: pd.DataFrame, frames: list[pd.DataFrame], *, alone: bool) -> None:
    """Carry over what an earlier `read_trials` recorded on a DataFrame that is read again."""
    stored = [frame.attrs.get("notes") for frame in frames]
    earlier = [str(note) for notes in stored if isinstance(notes, list) for note in notes]
    table.attrs["notes"] = list(dict.fromkeys([*earlier, *table.attrs["notes"]]))
    if table.attrs["same_participants"] or not any(
        frame.attrs.get("same_participants") is True for frame in frames
    ):
        return
    # What was said of the ids within one table says nothing about the ids of another.
    if alone:
        table.attrs["same_participants"] = True
    else:
        table.attrs["notes"].append(
            "Equal ids in different studies are taken as different people, although a DataFrame "
            "was first read with `Reading(same_participants=True)`. To keep that, pass it again."
        )
