"""The user's folders of images, as arrays."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress
from duckrabbit.stimuli.convert import Size, convert_image, list_images, usual_shape, with_size
from duckrabbit.stimuli.images import Images

SMALLEST_SIDE, MOST_BYTES = 8, 8_000_000_000
_PARTS = {"train", "test", "val", "valid", "validation"}
_LAYOUT = "Put each class's images into a folder of its name, as in cat/1.jpg and dog/1.jpg."


def training_shape(folder: Path, size: Size, longest: int) -> tuple[int, int, int]:
    """Return (channels, height, width): `size`, or else the images' own, shrunk to `longest`."""
    channels, height, width = with_size(usual_shape(folder), size)
    if size is None and (scale := longest / max(height, width)) < 1:
        height, width = (4 * round(side * scale / 4) for side in (height, width))
    if min(height, width) < SMALLEST_SIDE:
        raise UserError(
            f"The images of {folder} would be {width}×{height} pixels. Give a --size of "
            f"{SMALLEST_SIDE} or more."
        )
    return channels, height, width


def read_images(paths: Sequence[Path], shape: Sequence[int], progress: Progress) -> Images:
    """Read images upright and in sRGB, each resized and trimmed to `shape`."""
    if (size := len(paths) * int(np.prod(shape))) > MOST_BYTES:
        raise UserError(
            f"{len(paths):,} images of {shape[2]}×{shape[1]} pixels would take {size / 1e9:.0f} GB "
            "of memory. Give a smaller --size, or fewer images."
        )
    images = np.empty((len(paths), *shape[1:], *[3] * (shape[0] == 3)), np.uint8)
    for row, path in enumerate(paths):
        images[row] = convert_image(path, shape)
        progress("reading images", row + 1, len(paths))
    return images


def list_labelled(folder: Path) -> tuple[list[Path], NDArray[np.str_]]:
    """Return the images below `folder`, and for each the name of its first-level folder."""
    names = list_images(folder)
    if loose := [name for name in names if "/" not in name]:
        raise UserError(f"The image {folder / loose[0]} has no class. {_LAYOUT}")
    # macOS stores an accent apart from its letter, and keyboards do not.
    labels = [unicodedata.normalize("NFC", name.partition("/")[0]).strip() for name in names]
    spellings: dict[str, str] = {}
    for label in labels:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            raise UserError(f"{folder} has both '{first}' and '{label}'. Merge the two folders.")
    if "train" in spellings and spellings.keys() <= _PARTS:
        others = sorted(spellings[part] for part in spellings.keys() - {"train"})
        test = f" --test {folder / others[0]}" if others else ""
        raise UserError(
            f"{folder} holds parts of a data set, not classes. "
            f"Give {folder / spellings['train']}{test} instead."
        )
    return [folder / name for name in names], np.array(labels)
