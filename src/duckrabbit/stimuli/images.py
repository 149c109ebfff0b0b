"""The image files of a set. In memory an image is uint8, (height, width) or (height, width, 3)."""

import hashlib
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Images = NDArray[np.uint8]


def write_png(path: Path, image: Images) -> None:
    """Write a PNG without a colour profile or gamma, so that a browser shows it unchanged."""
    Image.fromarray(image).save(path, format="PNG")


def png_bytes(image: Images) -> bytes:
    """Encode an image that is kept beside a stimulus, such as its original or its patch."""
    file = BytesIO()
    # The default level takes several times as long, for files that are hardly smaller.
    Image.fromarray(image).save(file, format="PNG", compress_level=1)
    return file.getvalue()


def read_png(path: Path) -> Images:
    """Read a stimulus exactly as stored."""
    with Image.open(path) as image:
        return np.asarray(image)


def shape_of(image: Images) -> tuple[int, int, int]:
    """Return (channels, height, width), the order in which models state their input."""
    height, width, channels = np.atleast_3d(image).shape
    return channels, height, width


def image_id(image: Images) -> str:
    """Return a stimulus's id. It is a hash of the pixels, so it gives a participant no hint."""
    return "s" + hashlib.sha256(image.tobytes()).hexdigest()[:12]
