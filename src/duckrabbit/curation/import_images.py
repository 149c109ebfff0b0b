"""A stimulus set from anyone's folder of images."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from PIL import ImageColor

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.core.io.files import new_folder, require_free_folder, sha256_of
from duckrabbit.core.progress import Progress, silent
from duckrabbit.curation.score import score_files, with_machine_labels
from duckrabbit.models import load
from duckrabbit.models.base.class_names import label_of_folder, resolve_class
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.models.device_wrapper import models_on_device
from duckrabbit.stimuli.convert import (
    Framing,
    Size,
    convert_image,
    list_images,
    usual_shape,
    with_size,
)
from duckrabbit.stimuli.images import image_id, write_png
from duckrabbit.stimuli.stimulus_set import IMAGES, NUMBERS, REQUIRED, StimulusSet, open_set
from duckrabbit.stimuli.write import finish_set

METHOD = "import"
# In grey levels: the most that 12-bit values span in a 16-bit file.
_FAINT = 16
_OURS = {*REQUIRED, *NUMBERS, "source"} - {"file"}


def import_images(
    folder: str | Path,
    out: str | Path,
    *,
    models: load.Model | Sequence[load.Model] = (),
    labels: str | Path | LabelMap | None = None,
    size: Size = None,
    background: str = "black",
    table: str | Path | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> StimulusSet:
    """Convert every image in `folder` once, save it in a new set, and score the saved file.

    Images take the first model's shape and framing; failing that, the commonest size among them.
    `size`, a side or `WIDTHxHEIGHT`, overrides both. `background` shows through transparency.
    `table` is a CSV with a `file` column, whose other columns join the manifest. An image that
    equals an earlier one is left out, and listed in `info["duplicates"]`.
    """
    folder, out, given = Path(folder), Path(out), load.as_list(models)
    require_free_folder(out)
    choose_device(device)
    if labels is not None and not given:
        raise UserError("A label map groups a model's classes. Give --model too.")
    try:
        ImageColor.getrgb(background)
    except ValueError:
        raise UserError(f"'{background}' is no colour. Write white, gray or #808080.") from None
    names, shape = list_images(folder), with_size(usual_shape(folder), size)
    loaded = load.load_models(given, [shape], labels) if given else []
    shape = with_size(loaded[0].shape, size) if loaded else shape
    framing = loaded[0].framing if loaded else Framing()
    notes = _notes(names, loaded, None if table is None else Path(table))
    with new_folder(out) as scratch:
        (scratch / IMAGES).mkdir()
        rows: dict[str, dict[str, str]] = {}
        duplicates, blank = {}, []
        for done, name in enumerate(names, 1):
            image = convert_image(folder / name, shape, framing, background)
            stimulus = image_id(image)
            blank += [name] * bool(np.ptp(image) <= _FAINT)
            if stimulus in rows:
                duplicates[name] = rows[stimulus]["source"]
            else:
                file = f"{IMAGES}/{stimulus}.png"
                write_png(scratch / file, image)
                known = (stimulus, file, sha256_of(scratch / file), METHOD, "", "")
                rows[stimulus] = dict(zip(REQUIRED, known, strict=True), source=name) | notes[name]
            progress("convert", done, len(names))
        info = {
            "method": METHOD,
            "images": str(folder),
            "settings": {"shape": list(shape), "background": background, **vars(framing)},
            "duplicates": duplicates,
            "versions": load.versions_for(loaded),
            "acceptance": None,
        }
        stimuli = StimulusSet(scratch, pd.DataFrame(rows.values()).fillna(""), info)
        scored = score_files(stimuli, models_on_device(loaded, device)[0], progress)
        if loaded and "machine_label" not in stimuli.manifest:
            stimuli = with_machine_labels(stimuli, loaded, scored)
        finish_set(scratch, stimuli.manifest, scored, stimuli.info)
    if blank:
        logging.getLogger("duckrabbit").warning(
            "Warning: %d image(s) are blank or nearly so, such as %s. For dark lines on a clear "
            "ground, give --background white. Stretch 12-bit values to 16 bits first.",
            len(blank),
            blank[0],
        )
    return open_set(out)


def _notes(
    names: Sequence[str], models: Sequence[Classifier], table: Path | None
) -> dict[str, dict[str, str]]:
    """Return what each image's folder, and the user's table, say of it."""
    notes: dict[str, dict[str, str]] = {name: {} for name in names}
    for name in names:
        place = PurePosixPath(name).parent.name
        label = label_of_folder(name, models[0].labels) if models else ""
        notes[name] |= {
            key: text for key, text in (("folder", place), ("true_label", label)) if text
        }
    if table is not None:
        for name, cells in _read_table(table, names, models).items():
            notes[name] |= cells
    return notes


def _as_ours(column: str) -> str:
    folded = "_".join(column.lower().replace("-", " ").split())
    return folded if folded in ("machine_label", "true_label") else column


def _read_table(
    path: Path, names: Sequence[str], models: Sequence[Classifier]
) -> Mapping[str, dict[str, str]]:
    table = read_text_table(path, required=("file",))
    table = table.rename(columns=_as_ours)
    for column in _OURS.intersection(table.columns):
        raise UserError(f"{path} has a column '{column}', which the set fills itself. Rename it.")
    found: dict[str, dict[str, str]] = {}
    known = set(names)
    for row, record in zip(table.index, table.to_dict("records"), strict=True):
        cells = {str(column): str(cell) for column, cell in record.items()}
        name = cells.pop("file").replace("\\", "/").removeprefix("./")
        if name not in known or name in found:
            fault = "is listed twice." if name in found else f"is no image. {suggest(name, names)}"
            raise UserError(f"{path}, row {row}: '{name}' {fault}")
        for column in ("machine_label", "true_label"):
            if models and cells.get(column):
                owner = f"{path}, row {row}: {models[0].name}"
                cells[column] = resolve_class(cells[column], models[0].labels, owner)
        found[name] = cells | {"target_a": cells.get("machine_label", "")}
    for name in sorted(known - found.keys()):
        raise UserError(f"{path} has no row for {name}. Add one, or take the image away.")
    return found
