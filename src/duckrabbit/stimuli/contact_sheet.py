"""The labelled contact sheet."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from duckrabbit.stimuli.images import Images, read_png
from duckrabbit.stimuli.stimulus_set import COMPANIONS, StimulusSet

# For small images and for large ones: the side of a tile, the columns, and the most tiles.
_SMALL, _LARGE = (84, 15, 450), (112, 12, 240)
_LINE, _GAP = 16, 6


def draw_sheet(stimuli: StimulusSet) -> Image.Image:
    """Show a set, or the first few stimuli of each target, each above its label and its id."""
    manifest, names = stimuli.manifest.astype(object).fillna(""), stimuli.label_names()
    large = any(max(read_png(stimuli.folder / f).shape) > _SMALL[0] for f in manifest["file"][:1])
    tile, columns, most = _LARGE if large else _SMALL
    shown = sample_for_sheet(manifest, most)
    captions = [(_caption(row, names), row["id"]) for row in shown.to_dict("records")]
    part = f"{len(shown)} of " if len(shown) < len(manifest) else ""
    title = f"{stimuli.info['method']}: {part}{len(manifest)} stimuli, each above its label and id"
    images = (read_png(stimuli.folder / file) for file in shown["file"])
    return contact_sheet([_fit_tile(image, tile) for image in images], captions, title, columns)


def sample_for_sheet(manifest: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return the rows to show, taking each target in turn and keeping families together."""
    rank = manifest.groupby(["target_a", "target_b"]).cumcount()
    if "family" in manifest:
        family = manifest["family"].where(manifest["family"] != "", manifest["id"])
        rank = rank.groupby(family).transform("first")
    return manifest.loc[rank.sort_values(kind="stable").index[:most].sort_values()]


def contact_sheet(
    tiles: Sequence[Image.Image], captions: Sequence[tuple[str, str]], title: str, columns: int
) -> Image.Image:
    """Lay out square tiles of one size, with a caption and a line of small print under each."""
    side = tiles[0].width if tiles else _SMALL[0]
    columns = min(columns, max(6, len(tiles)))
    across, down, top = side + _GAP, side + 2 * _LINE + _GAP, _LINE + 3 * _GAP
    size = (columns * across + _GAP, top + math.ceil(len(tiles) / columns) * down)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    font, small = ImageFont.load_default(13), ImageFont.load_default_imagefont()

    @cache
    def lettered(text: str) -> Image.Image:
        strip, text = Image.new("RGB", (across, _LINE + 2), "white"), " ".join(text[:99].split())
        while font.getlength(text) > across - 2:
            text = text[:-3] + ".."
        ImageDraw.Draw(strip).text((across / 2, strip.height / 2), text, "#222222", font, "mm")
        return strip

    draw.text((_GAP, top / 2), title, "#222222", font, anchor="lm")
    for number, (tile, (caption, note)) in enumerate(zip(tiles, captions, strict=True)):
        left, upper = _GAP + number % columns * across, top + number // columns * down
        sheet.paste(tile, (left, upper))
        sheet.paste(lettered(caption), (left - _GAP // 2, upper + side))
        note = note.encode("latin-1", "replace").decode("latin-1")[: side // 6]
        draw.text((left + side // 2 - 3 * len(note), upper + side + _LINE + 3), note, "#666", small)
    return sheet


def _caption(row: Mapping[Any, Any], names: Mapping[str, str]) -> str:
    if row.get("variant") in COMPANIONS:
        return str(row["variant"])
    labels = [row["target_a"], row["target_b"]]
    if not row["target_b"]:
        labels = [row.get("machine_label") or row["target_a"] or row.get("source", "")]
    return " or ".join(names.get(label, label) for label in labels)


def _fit_tile(pixels: Images, side: int) -> Image.Image:
    """Centre an image on a tile. A small one grows by whole pixels."""
    image = Image.fromarray(pixels)
    if scale := side // max(image.size):
        image = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    else:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
    tile = Image.new("RGB", (side, side), "white")
    tile.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return tile
