"""A rasteriser: it finds which triangle each pixel shows, and which point of that triangle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Triangles are drawn in groups that cover about this many pixels, which bounds the memory.
_PIXELS_PER_GROUP = 2_000_000


class Fragments(NamedTuple):
    """Points on a mesh, one for each pixel that the mesh covers.

    `pixels` holds row × width + column, and `faces` the triangle shown there. `weights`,
    (pixels, 3), are the point's barycentric coordinates: how much it takes from each corner.
    """

    pixels: Indices
    faces: Indices
    weights: Floats

    def interpolate(self, corners: Floats) -> Floats:
        """Interpolate values at the corners, (faces, 3, k), to the pixels, (pixels, k)."""
        values: Floats = np.einsum("pc,pck->pk", self.weights, corners[self.faces])
        return values


def rasterise(corners: Floats, depths: Floats, height: int, width: int) -> Fragments:
    """Draw triangles, (faces, 3, 2) as x and y in pixels, and keep the nearest at each pixel.

    A pixel's centre is at its index plus a half. `depths`, (faces, 3), are the corners' distances
    in front of the camera. They also correct the weights for perspective. Both sides of a triangle
    are drawn.
    """
    x, y = corners[..., 0] - 0.5, corners[..., 1] - 0.5
    x1, x2, y1, y2 = (np.roll(values, -shift, 1) for values in (x, y) for shift in (1, 2))
    # Each corner's weight is a linear function of the pixel's position: a·x + b·y + c.
    planes = np.stack([y1 - y2, x2 - x1, x1 * y2 - x2 * y1])
    area = planes[2].sum(1)
    first_row = np.ceil(y.min(1)).clip(0, height).astype(np.intp)
    n_rows = np.floor(y.max(1) + 1).clip(0, height).astype(np.intp) - first_row
    drawn = np.flatnonzero((np.abs(area) > 1e-9) & (n_rows > 0))
    # After this division, the three weights of a point add up to 1 / its depth.
    planes[:, drawn] /= area[drawn, None] * depths[drawn]

    # The depth buffer holds 1 / depth, so that the nearest face has the largest value.
    buffer, shown = np.zeros(height * width), np.full(height * width, -1)
    pixels_so_far = np.cumsum(n_rows[drawn] * (np.ptp(x[drawn], axis=1).clip(max=width) + 1))
    for group in np.split(drawn, np.flatnonzero(np.diff(pixels_so_far // _PIXELS_PER_GROUP)) + 1):
        # A `line` is one row of one triangle, and `span` gives the line of each pixel.
        line, row = _ranges(first_row[group], n_rows[group])
        a, b, c = planes[:, group[line]]
        c += b * row[:, None]
        span, column = _ranges(*_spans(a, c, width))
        inverse_depth = a.sum(1)[span] * column + c.sum(1)[span]
        pixel = row[span] * width + column
        np.maximum.at(buffer, pixel, inverse_depth)
        in_front = inverse_depth == buffer[pixel]
        shown[pixel[in_front]] = group[line][span[in_front]]

    pixels = np.flatnonzero(shown >= 0)
    faces = shown[pixels]
    a, b, c = planes[:, faces]
    weights = a * (pixels % width)[:, None] + b * (pixels // width)[:, None] + c
    return Fragments(pixels, faces, weights / buffer[pixels, None])


def _spans(a: Floats, c: Floats, width: int) -> tuple[Indices, Indices]:
    """Return the first column and the number of columns in which a row lies inside its triangle.

    Those are the columns x at which a·x + c ≥ 0 for all three corners.
    """
    crossing = -c / np.where(a == 0, 1, a)
    # The tolerance closes the cracks that rounding would leave along shared edges.
    start = np.ceil(np.where(a > 0, crossing, 0).max(1) - 1e-7).clip(0, width)
    stop = np.floor(np.where(a < 0, crossing, width).min(1) + 1e-7 + 1).clip(0, width)
    return start.astype(np.intp), (stop - start).clip(0).astype(np.intp)


def _ranges(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Concatenate ranges of integers. Return which range each integer is from, and its value."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts + counts - np.cumsum(counts))[owner]
