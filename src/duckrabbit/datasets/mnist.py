"""Reading MNIST (LeCun, Cortes & Burges) from a folder of its four IDX files."""

import gzip
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError

DIGITS = tuple("0123456789")
_PREFIX = {"train": "train", "test": "t10k"}
# An IDX file starts with these bytes if it holds 8-bit values. Then come the number of
# dimensions, the size of each as a big-endian 32-bit integer, and the values.
_UNSIGNED_BYTES = b"\0\0\x08"
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class LabelledImages:
    """8-bit `images` (n, height, width) and the index of each one's class, `classes` (n,)."""

    images: NDArray[np.uint8]
    classes: NDArray[np.int64]


def read_mnist(folder: Path, part: Literal["train", "test"]) -> LabelledImages:
    """Read the training or the test part of MNIST.

    The files may be gzipped, and may be in the sub-folders
    in which torchvision puts them.
    """
    images = _read_idx(_find_file(folder, f"{_PREFIX[part]}-images-idx3-ubyte"), dimensions=3)
    classes = _read_idx(_find_file(folder, f"{_PREFIX[part]}-labels-idx1-ubyte"), dimensions=1)
    if len(images) != len(classes):
        raise UserError(
            f"{folder} holds {len(images)} {part} images but {len(classes)} labels. "
            "Download MNIST again."
        )
    return LabelledImages(images, classes.astype(np.int64))


def _find_file(folder: Path, stem: str) -> Path:
    for place in (folder, folder / "raw", folder / "MNIST" / "raw"):
        for name in (stem, f"{stem}.gz", stem.replace("-idx", ".idx")):
            if (place / name).is_file():
                return place / name
    raise UserError(
        f"{folder} has no {stem} or {stem}.gz. Name the folder that holds MNIST's four IDX files."
    )


def _read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    damaged = UserError(f"{path} is not a whole MNIST IDX file. Download it again.")
    data = path.read_bytes()
    try:
        if data.startswith(_GZIP):
            data = gzip.decompress(data)
        shape = struct.unpack_from(f">{dimensions}I", data, 4)
    except (OSError, EOFError, zlib.error, struct.error):
        raise damaged from None
    start = 4 + 4 * dimensions
    if data[:4] != _UNSIGNED_BYTES + bytes([dimensions]) or len(data) != start + math.prod(shape):
        raise damaged
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape).copy()
