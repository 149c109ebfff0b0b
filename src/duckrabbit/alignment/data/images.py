"""Finding and reading the image of each trial."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.convert import convert_image
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.stimulus_set import INFO, open_set, require_intact
from duckrabbit.trials.find_images import find_images


def locate(rows: pd.DataFrame, places: Sequence[Path]) -> tuple["pd.Series[str]", pd.DataFrame]:
    """Return each row's image file, or empty text, and the manifests of the `places` that are sets.

    The places come first, and then the table's own column `image_file`.
    """
    names, found, manifests = rows["stimulus"].unique().tolist(), dict[str, str](), []
    for place in reversed(places):
        if not place.is_dir():
            raise UserError(f"{place} is not a folder. Name a stimulus set or a folder of images.")
        found |= find_images(place, names)
        if (place / INFO).is_file():
            require_intact(stimuli := open_set(place))
            files = zip(stimuli.manifest["id"], stimuli.manifest["file"], strict=True)
            found |= {id_: str(place / file) for id_, file in files}
            manifests.append(stimuli.manifest)
    own = rows["image_file"].astype("str")
    own = own.where(own.isin([file for file in own.unique() if Path(file).is_file()]), "")
    manifest = pd.concat(manifests).drop_duplicates("id") if manifests else pd.DataFrame({"id": []})
    return rows["stimulus"].map(found).astype("str").fillna(own), manifest.set_index("id")


def read_images(files: Sequence[str], model: Classifier, progress: Progress) -> Images:
    """Read images as the model's makers would, (n, height, width) or (n, height, width, 3)."""
    channels, *size = model.shape
    images = np.empty((len(files), *size, *[3] * (channels == 3)), np.uint8)
    for place, file in enumerate(files):
        images[place] = convert_image(Path(file), model.shape, model.framing)
        progress("reading images", place + 1, len(files))
    return images
