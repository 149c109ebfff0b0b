"""Anyone's image file, turned once into 8-bit sRGB pixels of a given shape."""

import io
import re
import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from duckrabbit.core.errors import UserError
from duckrabbit.stimuli.images import Images

SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".ppm", ".pgm", ".heic", ".heif",
)  # fmt: skip
MOST_PIXELS, LARGEST_SIDE = 80_000_000, 4096
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_GREY = ("1", "L", "LA", "I", "F")
# The EXIF orientations that swap width and height.
_QUARTER_TURNS = (5, 6, 7, 8)
Size = int | str | None
"""A side in pixels, `WIDTHxHEIGHT`, or None for the usual size."""


@dataclass(frozen=True)
class Framing:
    """How a model's makers fit a photograph to its input.

    The image is resized with the filter `resample`, and the middle `crop` of each side is kept.
    With `squash` it is stretched to the input's proportions, instead of being trimmed to them.
    """

    crop: float = 1.0
    resample: str = "lanczos"
    squash: bool = False


def with_size(shape: Sequence[int], size: Size) -> tuple[int, int, int]:
    """Return (channels, height, width), with the last two from `size` if it is given."""
    if size is None:
        return shape[0], shape[1], shape[2]
    if not (sides := re.fullmatch(r"([0-9]{1,9})(?:[x×]([0-9]{1,9}))?", str(size).lower())):
        raise UserError(f"'{size}' is no size. Write 224, or a width and a height as 320x240.")
    width, height = int(sides[1]), int(sides[2] or sides[1])
    if not (0 < width <= LARGEST_SIDE and 0 < height <= LARGEST_SIDE):
        raise UserError(f"size is from 1 to {LARGEST_SIDE} pixels a side, but is {width}x{height}.")
    return shape[0], height, width


def list_images(folder: Path) -> list[str]:
    """Return the relative paths of the images in a folder and below it, but for hidden ones."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a folder of images.")
    if (folder / "set.json").is_file() and (folder / "images").is_dir():
        # The sheet of a stimulus set is no stimulus.
        return [f"images/{name}" for name in list_images(folder / "images")]
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in found
        if not path.is_dir() and not any(map(is_hidden, path.relative_to(folder).parts))
    )
    for name in names:
        if name != name.encode(errors="replace").decode():
            raise UserError(f"The name {name!a} in {folder} is not valid text. Rename the file.")
    if not names:
        raise UserError(f"{folder} holds no images. They end in {', '.join(SUFFIXES[:-2])}.")
    return names


def is_hidden(name: str) -> bool:
    """Say whether a file or folder is hidden, or is what macOS adds to a zip archive."""
    return name.startswith((".", "__MACOSX"))


def require_image(path: Path) -> None:
    """Refuse a file that, by its header alone, is no image or an enormous one."""
    with _opened(path):
        return


def own_shape(path: Path) -> tuple[int, int, int]:
    """Return an image's (channels, height, width) when upright."""
    with _opened(path) as image:
        exif, (width, height) = image.getexif(), image.size
        if image.format == "TIFF":
            # Some versions of Pillow give a TIFF's upright size, and others its stored size.
            width, height = exif[ExifTags.Base.ImageWidth], exif[ExifTags.Base.ImageLength]
        if exif.get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
        return 1 if image.mode.split(";")[0] in _GREY else 3, height, width


def usual_shape(folder: Path) -> tuple[int, int, int]:
    """Return the commonest size of a folder's images, in colour if any of them is."""
    shapes = [own_shape(folder / name) for name in list_images(folder)]
    height, width = Counter(shape[1:] for shape in shapes).most_common(1)[0][0]
    return max(shape[0] for shape in shapes), height, width


def convert_image(
    path: Path, shape: Sequence[int], framing: Framing | None = None, background: str = "black"
) -> Images:
    """Read an image upright, in sRGB, over `background`, as (channels, height, width).

    One that already has that size keeps every pixel in its place.
    """
    with _opened(path) as opened:
        image = _eight_bits(ImageOps.exif_transpose(opened), path)
        alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
        image = _in_srgb(image, opened.info.get("icc_profile"), path)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, background), alpha)
    image = image.convert("L") if shape[0] == 1 else image
    return np.asarray(_framed(image, shape[2], shape[1], framing or Framing()))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    enormous = UserError(
        f"The image {path} has over {MOST_PIXELS:,} pixels. Make it smaller, or remove it."
    )
    if path.suffix.lower() in (".heic", ".heif"):
        raise UserError(f"The image {path} is in HEIF format. Save it as JPEG or PNG.")
    try:
        with warnings.catch_warnings():
            # Pillow warns of odd metadata and of great size; the pixels and our limit decide.
            warnings.simplefilter("ignore")
            Image.init()
            formats = [name for name in _FORMATS if name in Image.OPEN]
            # Given a path, Pillow maps the file into memory, which scrambles a rotated TIFF.
            with path.open("rb") as file, Image.open(file, formats=formats) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise enormous
                yield image
    except Image.DecompressionBombError:
        raise enormous from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        reason = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(f"Cannot read the image {path} ({reason}). Replace or remove it.") from None


def _eight_bits(image: Image.Image, path: Path) -> Image.Image:
    """Scale deep grey images, which Pillow's own conversion would clip at 255."""
    if image.mode[0] not in "IF":
        return image
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise UserError(
            f"The image {path} has values outside 0 to {white}, so its white is unknown. "
            "Save it with 8 or 16 bits."
        )
    grey = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if isinstance(clear := image.info.get("transparency"), int):
        grey.putalpha(Image.fromarray(np.where(values == clear, 0, 255).astype(np.uint8)))
    return grey


def _in_srgb(image: Image.Image, profile: bytes | None, path: Path) -> Image.Image:
    """Return the colours as RGB, without alpha. An image with no profile is taken to be sRGB."""
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in _GREY else "RGBA")
    if not profile:
        return image.convert("RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK", "Lab": "LAB"}.get(source.profile.xcolor_space.strip())
        # Editors leave a profile behind when they change the mode; browsers then ignore it.
        if mode != ("L" if image.mode in _GREY else {"CMYK": "CMYK", "LAB": "LAB"}.get(image.mode)):
            return image.convert("RGB")
        target = ImageCms.createProfile("sRGB")
        plain = image.convert(mode or "RGB")
        return ImageCms.profileToProfile(plain, source, target, outputMode="RGB") or plain
    except (ImageCms.PyCMSError, OSError) as error:
        raise UserError(
            f"The image {path} has a damaged colour profile ({error}). Save it again in sRGB."
        ) from None


def _framed(image: Image.Image, width: int, height: int, framing: Framing) -> Image.Image:
    if image.size == (width, height):
        return image
    wide, high = int(width / framing.crop), int(height / framing.crop)
    resample = Image.Resampling[framing.resample.upper()]
    if not framing.squash:
        if image.width * high > image.height * wide:
            wide = int(high * image.width / image.height)
        else:
            high = int(wide * image.height / image.width)
    left, top = round((wide - width) / 2), round((high - height) / 2)
    # Only the part that is kept is resized, since a long, thin image would otherwise be huge.
    x, y = image.width / wide, image.height / high
    box = (left * x, top * y, min((left + width) * x, image.width),
           min((top + height) * y, image.height))  # fmt: skip
    return image.resize((width, height), resample, box)
