"""Wherever a function takes a folder of images, it also takes images in memory.

They are written to a temporary folder, so that both kinds go through the same code from there on
and give the same result.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.arrays import (
    ImageBatch,
    OneImage,
    batch_as_array,
    image_as_array,
    is_tensor,
    to_grey_levels,
)
from duckrabbit.stimuli.convert import SUFFIXES

ImageSource: TypeAlias = "str | PathLike[str] | ImageBatch | Mapping[Any, ImageBatch | OneImage]"
"""A folder; a batch of images; `{label: batch}`, which stands for one folder a class; or
`{name: image}`, which stands for a folder of named files."""

IN_MEMORY = "in memory"
"""What a stored record says in place of the folder's path."""

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def is_folder(images: object) -> bool:
    """Say whether images are given by their path. A `StimulusSet` counts as a path."""
    return isinstance(images, str | PathLike)


@contextmanager
def image_folder(images: ImageSource, argument: str = "images") -> Iterator[Path]:
    """Yield a folder that holds the images: the user's own, or one that lasts for the block.

    The images of a batch are named by their position, as `0.png` to `9.png` or `00.png` to
    `99.png`. `argument` is the name under which the caller took them, for messages.
    """
    if isinstance(images, str | PathLike):
        yield Path(images)
        return
    quoted = f"`{argument}=`"
    with tempfile.TemporaryDirectory(prefix="duckrabbit-images-") as name:
        folder, count = Path(name).resolve(), 0
        for file, image in _named_images(images, quoted):
            _write(folder, file, image, quoted)
            count += 1
        if not count:
            raise UserError(f"{quoted} holds no images. Give at least one.")
        try:
            yield folder
        except UserError as error:
            # The user has never heard of the temporary folder.
            error.args = (str(error).replace(str(folder), argument),)
            raise


def _named_images(images: Any, argument: str) -> Iterator[tuple[str, Image.Image]]:
    if not isinstance(images, Mapping):
        yield from _numbered(images, argument)
        return
    for key, value in images.items():
        name = str(key)
        if not _is_one_image(value):
            if "/" in name:
                raise UserError(f"The label '{name}' in {argument} has a slash. Rename it.")
            yield from ((f"{name}/{file}", image) for file, image in _numbered(value, argument))
        elif PurePosixPath(name).suffix.lower() in SUFFIXES:
            yield name, _as_pil(value, argument)
        else:
            yield f"{name}.png", _as_pil(value, argument)


def _is_one_image(value: Any) -> bool:
    """In a mapping, a three-axis value is one image only if it has three or four channels."""
    if is_tensor(value):
        if value.ndim == 3 and value.shape[0] in (1, 3):
            raise UserError(
                f"A tensor of shape {tuple(value.shape)} in a dict could be one image, or a "
                "class's grey images. For a class, pass `list(images)`. For one named image, "
                "pass `image.permute(1, 2, 0).numpy()`."
            )
    elif not isinstance(value, np.ndarray):
        return isinstance(value, Image.Image)
    return bool(value.ndim == 2 or (value.ndim == 3 and value.shape[2] in (1, 3, 4)))


def _numbered(batch: Any, argument: str) -> Iterator[tuple[str, Image.Image]]:
    if isinstance(batch, Image.Image):
        batch = [batch]
    elif isinstance(batch, np.ndarray) or is_tensor(batch):
        batch = list(to_grey_levels(batch_as_array(batch, argument)))
    elif isinstance(batch, str | bytes) or not isinstance(batch, Sequence):
        raise UserError(
            f"{argument} holds a {type(batch).__name__}. Give a folder, an array, a tensor, a "
            "list of images, or a dict from each label to its images."
        )
    digits = len(str(len(batch) - 1))
    for number, image in enumerate(batch):
        yield f"{number:0{digits}}.png", _as_pil(image, argument)


def _as_pil(image: Any, argument: str) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    if not (isinstance(image, np.ndarray) or is_tensor(image)):
        raise UserError(
            f"{argument} holds a {type(image).__name__} among its images. Each must be an array, "
            "a tensor or a PIL image."
        )
    pixels = image_as_array(image, argument)
    if not pixels.size:
        raise UserError(f"{argument} holds an image without pixels. Remove it.")
    return Image.fromarray(to_grey_levels(pixels))


def _write(folder: Path, name: str, image: Image.Image, argument: str) -> None:
    """Write without loss, keeping the orientation and colour profile that a file would have."""
    if "\\" in name or ":" in name or any(part[:1] in ("", ".") for part in name.split("/")):
        raise UserError(f"'{name}' in {argument} cannot be a file's name. Rename it.")
    path = folder / name
    if path.exists():
        raise UserError(f"Two images in {argument} would both be named '{name}'. Rename one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Files are read by their content, whatever their suffix.
    image.save(
        path,
        format="PNG" if image.mode in _PNG_MODES else "TIFF",
        exif=image.getexif(),
        icc_profile=image.info.get("icc_profile"),
        compress_level=1,
    )
