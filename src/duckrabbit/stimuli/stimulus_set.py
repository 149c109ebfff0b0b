"""Reading a stimulus set, and checking that its files are the ones that were scored."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.core.io.files import sha256_of
from duckrabbit.core.io.json_files import read_versioned_json
from duckrabbit.core.io.temporary import copy_folder
from duckrabbit.stimuli.images import Images, read_png
from duckrabbit.stimuli.scores import read_scores

FORMAT_VERSION = 1
INFO, MANIFEST, SHEET, IMAGES = "set.json", "manifest.csv", "sheet.png", "images"
REQUIRED = ("id", "file", "sha256", "method", "target_a", "target_b")
FILES = "files"
NUMBERS = ("machine_p", "p_a", "p_b", "realism", "agreeing")
# Variants that go with a stimulus for comparison, and need not fool anything.
COMPANIONS = ("control", "original")
RESTORE = "Restore the set from a copy, or make it again with the settings in its set.json."


@dataclass(frozen=True, eq=False)
class StimulusSet:
    """A set on disk: its `manifest`, one row a stimulus, and `info`, the content of set.json.

    It can stand wherever a path does.
    """

    folder: Path
    manifest: pd.DataFrame = field(repr=False)
    info: dict[str, Any] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __len__(self) -> int:
        return len(self.manifest)

    def images(self) -> Images:
        """Return every image in manifest order, (n, height, width) or (n, height, width, 3)."""
        images = [read_png(self.folder / file) for file in self.manifest["file"]]
        return np.stack(images) if images else np.empty((0, 0, 0), np.uint8)

    @property
    def models(self) -> list[str]:
        """The names of the models whose scores are stored."""
        return [entry["name"] for entry in self.info["models"]]

    def label_names(self) -> dict[str, str]:
        """Return the name of every label id that any of the set's models knows."""
        names: dict[str, str] = {}
        for entry in reversed(self.info["models"]):
            names.update(zip(entry["labels"]["ids"], entry["labels"]["names"], strict=True))
        return names

    def scores(self, model: str) -> pd.DataFrame:
        """Return one model's stored probabilities: a row a stimulus id, a column a label id."""
        files = {entry["name"]: entry["scores"] for entry in self.info["models"]}
        if model not in files:
            raise UserError(f"{self.folder} has no scores of '{model}'. {suggest(model, files)}")
        path = _inside(self.folder, files[model], INFO)
        table = read_scores(path, RESTORE)
        try:
            return table.loc[list(self.manifest["id"])].astype(float)
        except (KeyError, ValueError):
            raise UserError(f"{path} lacks scores for some stimuli. {RESTORE}") from None

    def save(self, out: str | Path) -> "StimulusSet":
        """Copy the set to a new folder. This keeps a set that was made without `out`.

        Args:
            out: The folder to create. It must not exist yet, or be empty.

        Returns:
            The set in its new folder.
        """
        return open_set(copy_folder(self.folder, out))


def open_set(folder: str | Path) -> StimulusSet:
    """Open a stimulus set. This reads no image; `require_intact` does."""
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a set that `synth` or `import` wrote.")
    cure = "Make a set of these images with `duckrabbit stimuli import`, or restore this one."
    info = read_versioned_json(folder / INFO, FORMAT_VERSION, cure=cure)
    if not _lists_models(info.get("models")):
        raise UserError(f"{folder / INFO} does not list the models that scored the set. {RESTORE}")
    manifest = read_text_table(folder / MANIFEST, required=REQUIRED)
    repeated = manifest["id"][manifest["id"].duplicated()]
    if len(repeated):
        raise UserError(
            f"{folder / MANIFEST}, row {repeated.index[0]}: the id '{repeated.iloc[0]}' "
            f"appears twice. {RESTORE}"
        )
    for file in manifest["file"]:
        _inside(folder, file, MANIFEST)
    for file in info.get("files", {}):
        _inside(folder, file, INFO)
    for column in manifest.columns.intersection(list(NUMBERS)):
        manifest[column] = pd.to_numeric(manifest[column], errors="coerce")
    return StimulusSet(folder, manifest.reset_index(drop=True), info)


def require_intact(stimuli: StimulusSet) -> None:
    """Refuse a set in which an image, or what the manifest says it is, has changed."""
    faults, info, count = [], stimuli.info, len(stimuli)
    for file, stored in zip(stimuli.manifest["file"], stimuli.manifest["sha256"], strict=True):
        path = stimuli.folder / file
        if not path.is_file():
            faults.append(f"{file} is missing")
        elif sha256_of(path) != stored:
            faults.append(f"{file} has changed since it was scored")
    digest = labels_digest(stimuli.manifest)
    if info.get("count", count) != count:
        faults.append(f"{MANIFEST} lists {count} stimuli, but {INFO} {info['count']}")
    elif info.get("labels_sha256", digest) != digest:
        faults.append(f"the ids, targets or labels in {MANIFEST} have been edited")
    refuse_damage(stimuli, faults)


def labels_digest(manifest: pd.DataFrame) -> str:
    """Hash the columns that answers are scored against. Sorting or saving again leaves it alone."""
    sealed = ["id", "target_a", "target_b", "machine_label", "true_label", "variant"]
    labels = manifest.reindex(columns=sealed, fill_value="").astype(object).fillna("")
    return hashlib.sha256(json.dumps(sorted(labels.to_numpy(str).tolist())).encode()).hexdigest()


def refuse_damage(stimuli: StimulusSet, faults: list[str]) -> None:
    """Raise one message that names the first few faults, if there are any."""
    if faults:
        more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
        listed = "; ".join(faults[:5]) + more
        raise UserError(f"The stimulus set {stimuli.folder} is damaged: {listed}. {RESTORE}")


def _lists_models(models: object) -> bool:
    keys = {"name", "scores", "labels"}
    return isinstance(models, list) and all(isinstance(m, dict) and keys <= set(m) for m in models)


def _inside(folder: Path, file: str, named_in: str) -> Path:
    # Sets are shared between labs, and a server publishes whatever the manifest names.
    relative = PurePosixPath(file.replace("\\", "/"))
    if not file or relative.is_absolute() or ".." in relative.parts or ":" in file:
        raise UserError(f"{folder / named_in} names '{file}', which is outside the set. {RESTORE}")
    return folder / relative
