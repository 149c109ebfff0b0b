"""The stimuli's pictures and the labels' names, wherever the table or the user leads to them."""

import base64
import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.stimulus_set import INFO, open_set
from duckrabbit.trials.find_images import find_images

_LONGEST_SIDE, _SHOWN_SIDE, _MOST_SETS = 128, 84, 50


class Pictures:
    """Reads each picture once, however often the report shows it.

    `urls` holds the picture of each CSS class that has been handed out.
    """

    def __init__(self, trials: pd.DataFrame, folders: list[Path]) -> None:
        located = trials.loc[trials["image_file"] != "", ["stimulus", "image_file"]]
        located = located.drop_duplicates().astype("str").sort_values("image_file")
        self._files = dict(
            zip(located["stimulus"].tolist(), located["image_file"].tolist(), strict=True)
        )
        self._names: dict[str, str] = {}
        self._images: dict[str, Image.Image | None] = {}
        self._classes: dict[str, str] = {}
        self.urls: dict[str, str] = {}
        parents = located["image_file"].str.replace(r"[/\\][^/\\]*$", "", regex=True).unique()
        for parent in parents[:_MOST_SETS]:
            # A set that has been damaged since the study still leaves the pictures to show.
            with suppress(UserError, OSError):
                self._add_set(Path(parent).parent)
        for folder in reversed(folders):
            if not folder.is_dir():
                raise UserError(
                    f"{folder} is not a folder. Name a stimulus set, or a folder of images."
                )
            if not self._add_set(folder):
                self._files |= find_images(folder, _ids(trials))

    def name(self, label: str) -> str:
        """Return what a label id is called."""
        return self._names.get(label, label)

    def image(self, stimulus: str) -> Image.Image | None:
        """Return a small copy, or None if there is no readable file."""
        if stimulus not in self._images:
            self._images[stimulus] = _thumbnail(self._files.get(stimulus))
        return self._images[stimulus]

    def css_class(self, stimulus: str) -> str:
        """Return the class that shows this stimulus, or nothing if it has no picture."""
        image = self.image(stimulus)
        if image is not None and stimulus not in self._classes:
            self._classes[stimulus] = f"i{len(self.urls)}"
            self.urls[self._classes[stimulus]] = _data_url(image)
        return self._classes.get(stimulus, "")

    @property
    def missing(self) -> int:
        """How many of the stimuli asked for have no picture."""
        return sum(image is None for image in self._images.values())

    def _add_set(self, folder: Path) -> bool:
        if not (folder / INFO).is_file():
            return False
        stimuli = open_set(folder)
        files = (f"{folder}/{file}" for file in stimuli.manifest["file"].tolist())
        self._files |= zip(stimuli.manifest["id"].tolist(), files, strict=True)
        self._names |= stimuli.label_names()
        return True


def _ids(trials: pd.DataFrame) -> Iterable[str]:
    """Where images are the options, the responses are stimuli too."""
    chosen = trials.loc[(trials["prompt"] != "") | (trials["question"] != ""), "response"]
    return {*trials["stimulus"].unique(), *chosen.unique()} - {""}


def _thumbnail(file: str | None) -> Image.Image | None:
    if file is None:
        return None
    try:
        with Image.open(file) as opened:
            opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _data_url(image: Image.Image) -> str:
    """A picture that will be enlarged keeps its pixels; any other may as well be a small file."""
    buffer, kind = io.BytesIO(), "jpeg" if max(image.size) > _SHOWN_SIDE else "png"
    image.save(buffer, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
