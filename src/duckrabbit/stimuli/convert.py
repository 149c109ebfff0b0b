"""Convert any image to 8-bit sRGB pixels of a given shape. This is done as it enters a set."""

import io
import re
import struct
import threading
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
MAX_PIXELS, MAX_SIDE = 80_000_000, 4096
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_GREY_MODES = ("1", "L", "LA", "I", "F")
# Modes that PNG and TIFF do not store as they are, each with the one to convert it to.
_USUAL_MODE = {
    "La": "LA",
    "PA": "RGBA",
    "RGBa": "RGBA",
    "RGBX": "RGB",
    "HSV": "RGB",
    "YCbCr": "RGB",
}
# Pillow's mode for each colour space of an ICC profile, other than RGB.
_PROFILE_MODES = {"GRAY": "L", "CMYK": "CMYK", "Lab": "LAB"}
# The EXIF orientations that swap width and height.
_QUARTER_TURNS = (5, 6, 7, 8)
_WARNINGS_LOCK = threading.RLock()
Size = int | str | None
"""A side in pixels, `WIDTHxHEIGHT`, or None for the usual size."""


@dataclass(frozen=True)
class Framing:
    """How a photograph is resized and cropped to a model's input, as in the model's own evaluation.

    The image is resized with the Pillow filter `resample`. Then the centre is kept: the fraction
    `crop` of the shorter side. With `squash`, the image is stretched to the input's proportions
    instead of being cut to them.
    """

    crop: float = 1.0
    resample: str = "lanczos"
    squash: bool = False


def with_size(shape: Sequence[int], size: Size) -> tuple[int, int, int]:
    """Return (channels, height, width), with the last two from `size` if it is given."""
    if size is None:
        return shape[0], shape[1], shape[2]
    if not (sides := re.fullmatch(r"([0-9]{1,9})(?:[x×]([0-9]{1,9}))?", str(size).lower())):
        raise UserError(
            f"`size=` cannot be '{size}'. Write 224, or a width and a height as 320x240."
        )
    width, height = int(sides[1]), int(sides[2] or sides[1])
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise UserError(f"`size=` is from 1 to {MAX_SIDE} pixels a side, but is {width}x{height}.")
    return shape[0], height, width


def list_images(folder: Path) -> list[str]:
    """Return the relative paths of the images in and below a folder, except hidden ones, sorted."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a folder of images.")
    if (folder / "set.json").is_file() and (folder / "images").is_dir():
        # In a stimulus set, this leaves out the contact sheet.
        return [f"images/{name}" for name in list_images(folder / "images")]
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in found
        if not path.is_dir() and not any(map(is_hidden, path.relative_to(folder).parts))
    )
    for name in names:
        # Bytes that are not UTF-8 could not be written to a manifest.
        if name != name.encode(errors="replace").decode():
            raise UserError(f"The name {name!a} in {folder} is not valid text. Rename the file.")
    if not names:
        raise UserError(f"{folder} holds no images. They end in {', '.join(SUFFIXES[:-2])}.")
    return names


def is_hidden(name: str) -> bool:
    """Say whether a file or folder is hidden, or is what macOS adds to a zip archive."""
    return name.startswith((".", "__MACOSX"))


def require_image(path: Path) -> None:
    """Refuse a file whose header shows that it is not an image, or is too large."""
    with _open_image(path):
        return


def file_shape(path: Path) -> tuple[int, int, int]:
    """Return an image file's (channels, height, width), after any EXIF rotation."""
    with _open_image(path) as image:
        exif, (width, height) = image.getexif(), image.size
        if image.format == "TIFF":
            # Some versions of Pillow give a TIFF's upright size, and others its stored size.
            width, height = exif[ExifTags.Base.ImageWidth], exif[ExifTags.Base.ImageLength]
        if exif.get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
        return 1 if image.mode.split(";")[0] in _GREY_MODES else 3, height, width


def commonest_shape(folder: Path) -> tuple[int, int, int]:
    """Return the commonest (channels, height, width) in a folder: 3 channels if any image has."""
    shapes = [file_shape(folder / name) for name in list_images(folder)]
    height, width = Counter(shape[1:] for shape in shapes).most_common(1)[0][0]
    return max(shape[0] for shape in shapes), height, width


def convert_image(
    path: Path, shape: Sequence[int], framing: Framing | None = None, background: str = "black"
) -> Images:
    """Read an image file as 8-bit sRGB, upright, with transparency laid over `background`.

    `shape` is the (channels, height, width) wanted. An image that has that size already is neither
    resized nor cropped. The result is (height, width) for one channel, or (height, width, 3).
    """
    with _open_image(path) as opened:
        upright = ImageOps.exif_transpose(opened)
    return _convert_upright(upright, shape, framing, background, path)


def convert_pil(
    image: Image.Image,
    shape: Sequence[int],
    framing: Framing | None = None,
    background: str = "black",
    name: str = "in memory",
) -> Images:
    """Do as `convert_image`, for a PIL image, which is not changed. `name` is used in messages."""
    upright = ImageOps.exif_transpose(load_pil(image, f"The image {name}"))
    return _convert_upright(upright, shape, framing, background, name)


def load_pil(image: Image.Image, about: str) -> Image.Image:
    """Return a user's PIL image with its pixels loaded, in a mode that an image file could have.

    `about` is the subject of a message, as in "Image 3 of `images=`".
    """
    if 0 in image.size:
        raise UserError(f"{about} has no pixels. Remove it.")
    try:
        image.load()
    # Which of these Pillow raises for a closed file depends on its version.
    except (OSError, SyntaxError, ValueError, AssertionError, AttributeError):
        raise UserError(
            f"{about} cannot be read, because its file is damaged or was closed. "
            "Call `image.load()` while the file is open."
        ) from None
    if image.mode in ("I;16L", "I;16N"):
        return Image.fromarray(np.asarray(image).astype(np.uint16))
    return image.convert(_USUAL_MODE[image.mode]) if image.mode in _USUAL_MODE else image


def _convert_upright(
    upright: Image.Image,
    shape: Sequence[int],
    framing: Framing | None,
    background: str,
    name: str | Path,
) -> Images:
    try:
        image = _to_8_bits(upright, name)
        alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
        image = _to_srgb(image, upright.info.get("icc_profile"), name)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the image {name} ({error}). Replace or remove it.") from None
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, background), alpha)
    image = image.convert("L") if shape[0] == 1 else image
    return np.asarray(_resize_and_crop(image, shape[2], shape[1], framing or Framing()))


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image file. Any failure to read it, also within the block, becomes a `UserError`."""
    too_large = UserError(
        f"The image {path} has over {MAX_PIXELS:,} pixels. Make it smaller, or remove it."
    )
    if path.suffix.lower() in (".heic", ".heif"):
        raise UserError(f"The image {path} is in HEIF format. Save it as JPEG or PNG.")
    try:
        # All threads share the filters. Without the lock, one could restore another's "ignore".
        with _WARNINGS_LOCK, warnings.catch_warnings():
            # Pillow warns of odd metadata, which is harmless, and of size, which is checked here.
            warnings.simplefilter("ignore")
            Image.init()
            formats = [name for name in _FORMATS if name in Image.OPEN]
            # Given a path, Pillow maps the file into memory, which scrambles a rotated TIFF.
            with path.open("rb") as file, Image.open(file, formats=formats) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise too_large
                yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        reason = "unknown format" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(f"Cannot read the image {path} ({reason}). Replace or remove it.") from None


def _to_8_bits(image: Image.Image, name: str | Path) -> Image.Image:
    """Scale 16-bit and float grey images to 8 bits. Pillow's own conversion would clip them."""
    if image.mode[0] not in "IF":
        return image
    values, white = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= white:
        raise UserError(
            f"The image {name} has values outside 0 to {white}, so its white is unknown. "
            "Save it with 8 or 16 bits."
        )
    grey = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if isinstance(transparent := image.info.get("transparency"), int):
        grey.putalpha(Image.fromarray(np.where(values == transparent, 0, 255).astype(np.uint8)))
    return grey


def _to_srgb(image: Image.Image, profile: bytes | None, name: str | Path) -> Image.Image:
    """Return the colours as RGB, without alpha. An image with no profile is taken to be sRGB."""
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in _GREY_MODES else "RGBA")
    if not profile:
        return image.convert("RGB")
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        profile_mode = _PROFILE_MODES.get(source.profile.xcolor_space.strip(), "RGB")
        mode = image.mode if image.mode in ("CMYK", "LAB") else "RGB"
        # An editor may leave the old profile behind when it changes the mode. Browsers ignore it.
        if profile_mode != ("L" if image.mode in _GREY_MODES else mode):
            return image.convert("RGB")
        target = ImageCms.createProfile("sRGB")
        plain = image.convert(profile_mode)
        return ImageCms.profileToProfile(plain, source, target, outputMode="RGB") or plain
    except (ImageCms.PyCMSError, OSError) as error:
        raise UserError(
            f"The image {name} has a damaged colour profile ({error}). Save it again in sRGB."
        ) from None


def _resize_and_crop(image: Image.Image, width: int, height: int, framing: Framing) -> Image.Image:
    if image.size == (width, height):
        return image
    # The size of the whole image after resizing, of which the centre is kept.
    full_width, full_height = int(width / framing.crop), int(height / framing.crop)
    if not framing.squash:
        if image.width * full_height > image.height * full_width:
            full_width = int(full_height * image.width / image.height)
        else:
            full_height = int(full_width * image.height / image.width)
    left, top = round((full_width - width) / 2), round((full_height - height) / 2)
    # Only the part that is kept is resized, since a long, thin image would otherwise be huge.
    scale_x, scale_y = image.width / full_width, image.height / full_height
    box = (
        left * scale_x,
        top * scale_y,
        min((left + width) * scale_x, image.width),
        min((top + height) * scale_y, image.height),
    )
    return image.resize((width, height), Image.Resampling[framing.resample.upper()], box)
