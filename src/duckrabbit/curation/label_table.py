"""The user's table of labels and other facts about the images that `import_images` takes."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import read_text_table, with_required_columns
from duckrabbit.core.io.dataframes import read_dataframe
from duckrabbit.core.io.header_rows import column_key
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.stimulus_set import NUMBERS, REQUIRED

LabelTable = str | PathLike[str] | pd.DataFrame

_LABEL_COLUMNS = ("machine_label", "true_label")
_FILLED_BY_THE_SET = {*REQUIRED, *NUMBERS, "source"} - {"file"}


def read_label_table(
    table: LabelTable, names: Sequence[str], model: Classifier | None, *, in_order: bool
) -> dict[str, dict[str, str]]:
    """Return, for the name of each image, its further cells for the manifest.

    Every image needs exactly one row. `in_order` says that `names` are the user's own order, in
    which case a DataFrame may lack the column `file`. With a `model`, the names of classes become
    its label ids.
    """
    if isinstance(table, pd.DataFrame):
        source = "`table=`"
        frame = _with_file_column(table, names) if in_order else table
        cells = with_required_columns(source, read_dataframe(source, frame), ("file",))
    elif isinstance(table, str | PathLike):
        source, cells = str(table), read_text_table(Path(table), required=("file",))
    else:
        raise UserError(f"`table=` is of type {type(table).__name__}. Give a CSV or a DataFrame.")
    cells = cells.rename(columns=_standard_name)
    if taken := sorted(_FILLED_BY_THE_SET.intersection(cells.columns)):
        raise UserError(
            f"{source} has a column '{taken[0]}', which the set fills itself. Rename it."
        )
    by_image: dict[str, dict[str, str]] = {}
    known = set(names)
    for number, record in zip(cells.index, cells.to_dict("records"), strict=True):
        place, row = f"{source}, row {number}", {str(k): str(v) for k, v in record.items()}
        name = row.pop("file").replace("\\", "/").removeprefix("./")
        # An image that a dict names "duck" is "duck.png" here.
        if name not in known and f"{name}.png" in known:
            name += ".png"
        if name not in known:
            raise UserError(f"{place}: '{name}' is not among the images. {suggest(name, names)}")
        if name in by_image:
            raise UserError(f"{place}: '{name}' is listed twice. Keep one row.")
        for column in _LABEL_COLUMNS:
            if model is not None and row.get(column):
                row[column] = resolve_class(row[column], model.labels, f"{place}: {model.name}")
        by_image[name] = row | {"target_a": row.get("machine_label", "")}
    if missing := sorted(known - by_image.keys()):
        raise UserError(f"{source} has no row for {missing[0]}. Add one, or take the image away.")
    return by_image


def _with_file_column(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Match rows to images by position, unless the table has a column `file`."""
    if "file" in map(column_key, [*table.columns, *table.index.names]):
        return table
    if len(table) != len(names):
        raise UserError(
            f"`table=` has {len(table):,} rows, but there are {len(names):,} images. "
            "Give one row for each image, in the same order."
        )
    return table.assign(file=list(names))


def _standard_name(column: str) -> str:
    """Recognise `Machine Label` as `machine_label`. Other columns keep their names."""
    key = "_".join(column.lower().replace("-", " ").split())
    return key if key in _LABEL_COLUMNS else column
