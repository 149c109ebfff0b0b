"""Bring whatever is passed to `Classifier.probabilities` into arrays that can be scored."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.arrays import (
    Pixels,
    batch_as_array,
    image_as_array,
    is_tensor,
    warn_if_black,
)
from duckrabbit.stimuli.convert import Framing, convert_pil

_ARGUMENT = "`images=`"


def as_uniform_batches(images: Any, shape: Sequence[int], framing: Framing) -> Iterator[Pixels]:
    """Yield the images in their order, as arrays that each hold images of one size and type.

    An array is (n, height, width) or (n, height, width, channels). PIL images are fitted to the
    model's `shape` by its `framing`, and all other images keep their size.
    """
    brightest = 0.0
    for batch in _batches(images, shape, framing):
        white = 255 if batch.dtype == np.uint8 else 1
        brightest = max(brightest, float(batch.max(initial=0)) / white)
        yield batch
    warn_if_black(brightest, _ARGUMENT)


def _batches(images: Any, shape: Sequence[int], framing: Framing) -> Iterator[Pixels]:
    if isinstance(images, list) and images and all(isinstance(each, list) for each in images):
        images = np.array(images)
    if _is_stored_form(images, shape):
        yield images
    elif _is_array(images):
        yield _require_pixels(batch_as_array(images, _ARGUMENT))
    else:
        listed = images if isinstance(images, Sequence | Iterator) else [images]
        arrays = (_as_array(image, shape, framing) for image in listed)
        for _, alike in groupby(arrays, key=lambda image: (image.shape, image.dtype)):
            yield _require_pixels(np.stack(list(alike)))


def _is_stored_form(images: object, shape: Sequence[int]) -> bool:
    """Recognise 8-bit images at the model's size. Synthesis scores many, and they need no check."""
    return (
        isinstance(images, np.ndarray)
        and images.dtype == np.uint8
        and images.shape[1:] in ((*shape[1:],), (*shape[1:], 3))
    )


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def _as_array(image: Any, shape: Sequence[int], framing: Framing) -> Pixels:
    if _is_array(image):
        return image_as_array(image, _ARGUMENT)
    if isinstance(image, Image.Image):
        return convert_pil(image, shape, framing, name=f"in {_ARGUMENT}")
    cure = "Give an array, a tensor, or a list of arrays, tensors or PIL images."
    if isinstance(image, str | PathLike):
        cure += " Open a file with `PIL.Image.open`. For a stimulus set, pass its `images()`."
    raise UserError(f"{_ARGUMENT} holds a {type(image).__name__}, which is not an image. {cure}")


def _require_pixels(batch: NDArray[Any]) -> Pixels:
    if len(batch) and not batch.size:
        raise UserError(f"{_ARGUMENT} holds an image without pixels. Remove it.")
    return batch
