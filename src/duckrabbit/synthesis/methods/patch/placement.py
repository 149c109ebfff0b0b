"""How large a patch is, where it may go, and how it is put on an image."""

import math
from collections.abc import Sequence

from torch import Tensor

from duckrabbit.core.errors import UserError

Place = tuple[int, int]
"""The row and the column of a patch's top left pixel."""


def side_for(area: float, shape: Sequence[int]) -> int:
    """Return the side of the largest square that covers no more than this share of an image."""
    _, height, width = shape
    side = min(math.isqrt(int(area * height * width + 1e-9)), height, width)
    if not side:
        raise UserError(
            f'`settings["area"]` is {area} of {height * width} pixels, which is less than one '
            "pixel. Give a larger share."
        )
    return side


def corner_places(corner: str, margin: float, side: int, shape: Sequence[int]) -> list[Place]:
    """Return the one place in a named corner, or all four for "any".

    `margin` is the distance from the edges, as a share of the shorter side of the image.
    """
    _, height, width = shape
    gap = round(margin * min(height, width))
    if gap + side > min(height, width):
        raise UserError(
            f"A patch of {side} pixels at a margin of {gap} does not fit in {width}×{height}. "
            'Give a smaller `settings["area"]` or `settings["margin"]`.'
        )
    rows = {"top": gap, "bottom": height - gap - side}
    columns = {"left": gap, "right": width - gap - side}
    return [(rows[r], columns[c]) for r in rows for c in columns if corner in (f"{r}-{c}", "any")]


def paste(images: Tensor, patches: Tensor, top: int, left: int) -> Tensor:
    """Return copies of the images with the patches on them."""
    patched = images.clone()
    patched[..., top : top + patches.shape[-2], left : left + patches.shape[-1]] = patches
    return patched
