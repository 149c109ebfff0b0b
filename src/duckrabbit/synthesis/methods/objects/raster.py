"""Which triangle each pixel shows, and where within it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Triangles are drawn in groups that cover about this many pixels, which bounds the memory.
_FRAGMENTS = 2_000_000


class Fragments(NamedTuple):
    """The covered `pixels` (row × width + column), their `faces`, and the corners' `weights`."""

    pixels: Indices
    faces: Indices
    weights: Floats

    def blend(self, corners: Floats) -> Floats:
        """Interpolate values at the corners, (faces, 3, k), to the pixels, (pixels, k)."""
        blended: Floats = np.einsum("pc,pck->pk", self.weights, corners[self.faces])
        return blended


def rasterise(corners: Floats, depths: Floats, height: int, width: int) -> Fragments:
    """Draw triangles, (faces, 3, 2) as x and y in pixels, keeping the nearest at each pixel.

    A pixel's centre is at its index plus a half. `depths`, (faces, 3), are distances in front of
    the camera, with which the weights are corrected for perspective. Both sides are drawn.
    """
    x, y = corners[..., 0] - 0.5, corners[..., 1] - 0.5
    x1, x2, y1, y2 = (np.roll(values, -shift, 1) for values in (x, y) for shift in (1, 2))
    # Each corner's weight is a plane over the image: a·x + b·y + c.
    planes = np.stack([y1 - y2, x2 - x1, x1 * y2 - x2 * y1])
    area = planes[2].sum(1)
    first = np.ceil(y.min(1)).clip(0, height).astype(np.intp)
    rows = np.floor(y.max(1) + 1).clip(0, height).astype(np.intp) - first
    drawn = np.flatnonzero((np.abs(area) > 1e-9) & (rows > 0))
    planes[:, drawn] /= area[drawn, None] * depths[drawn]

    nearest, shown = np.zeros(height * width), np.full(height * width, -1)
    load = np.cumsum(rows[drawn] * (np.ptp(x[drawn], axis=1).clip(max=width) + 1))
    for group in np.split(drawn, np.flatnonzero(np.diff(load // _FRAGMENTS)) + 1):
        line, row = _ranges(first[group], rows[group])
        a, b, c = planes[:, group[line]]
        c += b * row[:, None]
        span, column = _ranges(*_spans(a, c, width))
        closeness = a.sum(1)[span] * column + c.sum(1)[span]
        pixel = row[span] * width + column
        np.maximum.at(nearest, pixel, closeness)
        front = closeness == nearest[pixel]
        shown[pixel[front]] = group[line][span[front]]

    pixels = np.flatnonzero(shown >= 0)
    faces = shown[pixels]
    a, b, c = planes[:, faces]
    weights = a * (pixels % width)[:, None] + b * (pixels // width)[:, None] + c
    return Fragments(pixels, faces, weights / nearest[pixels, None])


def _spans(a: Floats, c: Floats, width: int) -> tuple[Indices, Indices]:
    """Return the first column and the count of those where a·x + c ≥ 0 for all three corners."""
    crossing = -c / np.where(a == 0, 1, a)
    # The slack closes the cracks that rounding would leave along shared edges.
    start = np.ceil(np.where(a > 0, crossing, 0).max(1) - 1e-7).clip(0, width)
    stop = np.floor(np.where(a < 0, crossing, width).min(1) + 1e-7 + 1).clip(0, width)
    return start.astype(np.intp), (stop - start).clip(0).astype(np.intp)


def _ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Lay ranges end to end. Return which range each element is from, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts + counts - np.cumsum(counts))[owner]
