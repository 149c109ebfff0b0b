"""The contact sheet: one picture that shows many stimuli, each above its label and its id."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from duckrabbit.stimuli.images import Images, read_png
from duckrabbit.stimuli.stimulus_set import COMPANIONS, StimulusSet

_TEXT_COLOUR, _FAINT_TEXT_COLOUR = "#222222", "#666666"
# In pixels: the height of a line of text, the gap between tiles, and the width of a small letter.
_LINE, _GAP, _SMALL_LETTER = 16, 6, 6
# In pixels: the side of a tile for images of up to that size, and for larger images.
_SMALL_TILE, _LARGE_TILE = 84, 112
# A sheet is at least this wide, so that its title fits.
_MIN_COLUMNS = 6


class Layout(NamedTuple):
    """The most (columns, rows) of a sheet, for small images and for large ones."""

    small: tuple[int, int]
    large: tuple[int, int]


FULL = Layout(small=(15, 30), large=(12, 20))
PREVIEW = Layout(small=(10, 4), large=(7, 3))


def draw_sheet(stimuli: StimulusSet, layout: Layout = FULL) -> Image.Image:
    """Draw a set's stimuli, or if they do not all fit, the first few of each target."""
    manifest, names = stimuli.manifest.astype(object).fillna(""), stimuli.label_names()
    first_image = (read_png(stimuli.folder / file) for file in manifest["file"][:1])
    is_large = any(max(image.shape) > _SMALL_TILE for image in first_image)
    side, (columns, rows) = (_LARGE_TILE, layout.large) if is_large else (_SMALL_TILE, layout.small)
    shown = _rows_to_show(manifest, columns * rows)
    captions = [(_caption(row, names), row["id"]) for row in shown.to_dict("records")]
    part = f"{len(shown)} of " if len(shown) < len(manifest) else ""
    title = f"{stimuli.info['method']}: {part}{len(manifest)} stimuli, each above its label and id"
    images = (read_png(stimuli.folder / file) for file in shown["file"])
    return contact_sheet([_as_tile(image, side) for image in images], captions, title, columns)


def _rows_to_show(manifest: pd.DataFrame, max_rows: int) -> pd.DataFrame:
    """Choose rows by taking each target in turn. A family's images are taken together."""
    rank = manifest.groupby(["target_a", "target_b"]).cumcount()
    if "family" in manifest:
        family = manifest["family"].where(manifest["family"] != "", manifest["id"])
        rank = rank.groupby(family).transform("first")
    return manifest.loc[rank.sort_values(kind="stable").index[:max_rows].sort_values()]


def contact_sheet(
    tiles: Sequence[Image.Image], captions: Sequence[tuple[str, str]], title: str, columns: int
) -> Image.Image:
    """Lay out square tiles of one size. Each has two `captions`, the second in small print."""
    side = tiles[0].width if tiles else _SMALL_TILE
    columns = min(columns, max(_MIN_COLUMNS, len(tiles)))
    cell_width, cell_height, title_height = side + _GAP, side + 2 * _LINE + _GAP, _LINE + 3 * _GAP
    rows = math.ceil(len(tiles) / columns)
    size = (columns * cell_width + _GAP, title_height + rows * cell_height)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    font, small_font = ImageFont.load_default(13), ImageFont.load_default_imagefont()

    # Drawing text is slow, and most captions repeat.
    @cache
    def render_caption(text: str) -> Image.Image:
        text = " ".join(text[:99].split())
        while font.getlength(text) > cell_width - 2:
            text = text[:-3] + ".."
        strip = Image.new("RGB", (cell_width, _LINE + 2), "white")
        ImageDraw.Draw(strip).text(
            (cell_width / 2, strip.height / 2), text, _TEXT_COLOUR, font, "mm"
        )
        return strip

    draw.text((_GAP, title_height / 2), title, _TEXT_COLOUR, font, anchor="lm")
    for number, (tile, (caption, small_print)) in enumerate(zip(tiles, captions, strict=True)):
        row, column = divmod(number, columns)
        left, top = _GAP + column * cell_width, title_height + row * cell_height
        sheet.paste(tile, (left, top))
        sheet.paste(render_caption(caption), (left - _GAP // 2, top + side))
        # The small font has Latin-1 letters only.
        text = small_print.encode("latin-1", "replace").decode("latin-1")[: side // _SMALL_LETTER]
        corner = (left + side // 2 - _SMALL_LETTER * len(text) // 2, top + side + _LINE + 3)
        draw.text(corner, text, _FAINT_TEXT_COLOUR, small_font)
    return sheet


def _caption(row: Mapping[Any, Any], names: Mapping[str, str]) -> str:
    """Return a stimulus's two targets, or else its one label, or else its source's name."""
    if row.get("variant") in COMPANIONS:
        return str(row["variant"])
    labels = [row["target_a"], row["target_b"]]
    if not row["target_b"]:
        labels = [row.get("machine_label") or row["target_a"] or row.get("source", "")]
    return " or ".join(names.get(label, label) for label in labels)


def _as_tile(pixels: Images, side: int) -> Image.Image:
    """Centre an image on a tile. A small one is enlarged by a whole factor, without smoothing."""
    image = Image.fromarray(pixels)
    if scale := side // max(image.size):
        image = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    else:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
    tile = Image.new("RGB", (side, side), "white")
    tile.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return tile
