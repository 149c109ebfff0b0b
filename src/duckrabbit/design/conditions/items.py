"""The images that a study can show: stimuli from sets, and folders of LABEL/NAME.png."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from PIL import Image

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import sha256_of
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.stimuli.stimulus_set import StimulusSet, open_set, require_intact

# What the manifest knows of a stimulus and the trial table repeats beside each answer.
CARRIED = ("method", "guiding_model", "encoding", "variant", "object")
# A browser would recolour or turn an image by these, so it would not be the one that was scored.
_ALTERING = ("icc_profile", "gamma", "chromaticity", "exif", "transparency")


@dataclass(frozen=True, eq=False)
class Source:
    """A stimulus set, with what a design asks of it again and again."""

    stimuli: StimulusSet

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of every label that the set's models know, by id."""
        return self.stimuli.label_names()

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """Each model's probabilities: a row a stimulus, a column a label."""
        return {model: self.stimuli.scores(model) for model in self.stimuli.models}


@dataclass(frozen=True)
class Item:
    """An image that a trial can show. `facts` is its row of the manifest, without empty cells."""

    id: str
    path: Path
    sha256: str
    facts: Mapping[str, str]
    source: Source | None = field(default=None, compare=False, repr=False)

    @property
    def label(self) -> str:
        """The label that a trial must offer: the machine's, or failing that the true one."""
        return self.facts.get("machine_label") or self.facts.get("true_label", "")

    @property
    def original(self) -> str:
        """What the image showed before it was perturbed, if the machine now says otherwise."""
        original = self.facts.get("true_label") or self.facts.get("source_label", "")
        return "" if original == self.label else original


def open_for_study(folder: Path) -> StimulusSet:
    """Open a set that is fit to be shown: whole, and not empty."""
    stimuli = open_set(folder)
    require_intact(stimuli)
    if not len(stimuli):
        raise UserError(f"The stimulus set {folder} is empty. Make one that holds stimuli.")
    return stimuli


def read_sets(folder: Path, names: Sequence[str]) -> tuple[Item, ...]:
    """Return the stimuli of the sets `names`, which are relative to a study's `folder`."""
    items: dict[str, Item] = {}
    for name in names:
        root = (folder / name).resolve()
        location = Path(os.path.relpath(root, Path.cwd()))
        if not location.is_dir():
            raise UserError(
                f"{folder / FILE_NAME}: the stimulus set {location} does not exist. Correct "
                "`stimuli`, or make the set with the command at the top of the file, such as "
                f"`duckrabbit synth boundary --out {location}`."
            )
        source = Source(open_for_study(location))
        for row in source.stimuli.manifest.to_dict("records"):
            if row["id"] in items:
                raise UserError(
                    f"{folder / FILE_NAME}: the stimulus {row['id']} of {location} is in an "
                    "earlier set too. List each set once, and make each with a seed of its own."
                )
            facts = {str(key): str(v) for key, v in row.items() if v != "" and not pd.isna(v)}
            facts["set"] = name
            items[row["id"]] = Item(row["id"], root / row["file"], row["sha256"], facts, source)
    return tuple(items.values())


def labelled_images(folder: Path, role: str, suffixes: Sequence[str] = (".png",)) -> list[Item]:
    """Return the images of a folder that has one sub-folder a label, as `role/LABEL/NAME`."""
    paths = sorted(
        path
        for path in folder.glob("*/*")
        if path.suffix.lower() in suffixes and not path.name.startswith(".")
    )
    items = {}
    for path in paths:
        _require_readable(path, exact=not role.startswith("example"))
        id_ = f"{role}/{path.parent.name}/{path.stem}"
        items[id_] = Item(id_, path.resolve(), sha256_of(path), {"true_label": path.parent.name})
    return list(items.values())


def vocabulary(items: Sequence[Item]) -> dict[str, str]:
    """Return the name of every label that some stimuli have, or that their sets' models know."""
    names: dict[str, str] = {}
    for source in dict.fromkeys(item.source for item in items if item.source):
        names |= {id_: name for id_, name in source.names.items() if id_ not in names}
    own = (label for item in items for label in (item.label, item.original) if label)
    return names | {label: label for label in own if label not in names}


def size_of(item: Item) -> tuple[int, int]:
    """Return the width and the height."""
    with Image.open(item.path) as image:
        return image.size


def _require_readable(path: Path, *, exact: bool) -> None:
    try:
        with Image.open(path) as image:
            image.load()
            altering = [key for key in _ALTERING if key in image.info]
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise UserError(f"{path} is not a readable image. Replace or remove it.") from None
    if exact and altering:
        raise UserError(
            f"{path} carries {altering[0]} data, so browsers may not all show it alike. Save it "
            "as a plain sRGB PNG; `duckrabbit stimuli import` writes such files."
        )
