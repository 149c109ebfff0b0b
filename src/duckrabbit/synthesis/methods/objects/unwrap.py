"""UV unwrapping: give every point of a surface its own place in one square texture.

The surface is cut into charts: connected pieces that face roughly one way. Each chart is
projected onto a plane, and the flat charts are packed side by side, with a margin between them.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.methods.objects.raster import Floats, Indices, rasterise

# Texels between two charts, so that bilinear sampling of one never reads the other.
MARGIN = 2
# A face is projected along a direction only if that leaves it at least this share of its area.
_MIN_COSINE = 0.35
_SMOOTHING_STEPS = 8
_TRIED_ANGLES = np.radians(np.arange(0, 90, 5))


def unwrap(points: Floats, faces: Indices, side: int) -> Floats:
    """Return the texture coordinates of each face's corners: (faces, 3, 2), in [0, 1].

    `points` is (n, 3), and `faces` (faces, 3) indexes it. Two faces are neighbours if they share
    two indices. The texture has `side` texels a side. The mesh may be open, and may list the
    corners of its faces in either direction. A face without area gets zeros.
    """
    # A double-sided mesh lists each triangle twice. Both copies get the same texels.
    _, first, copy_of = np.unique(np.sort(faces), return_index=True, return_inverse=True, axis=0)
    distinct = faces[first]
    uv = _unwrap_distinct(points, distinct, side)[copy_of]
    corner = (faces[:, :, None] == distinct[copy_of][:, None]).argmax(2)
    return np.take_along_axis(uv, corner[..., None], 1)


def _unwrap_distinct(points: Floats, faces: Indices, side: int) -> Floats:
    corners = points[faces]
    # The length of each normal is twice the area of its face.
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    has_area = np.linalg.norm(normals, axis=1) > 1e-12 * np.ptp(points) ** 2
    if not has_area.any():
        raise UserError(
            "The mesh is too thin for its length to be painted. Open it in a 3D editor, and remove "
            "any stray parts that lie far from the rest."
        )
    uv = np.zeros((len(faces), 3, 2))
    faces, corners, normals = faces[has_area], corners[has_area], normals[has_area]

    neighbours, same_winding = _neighbours(faces)
    axis = _projection_axes(normals, neighbours)
    facing = np.sign(normals[np.arange(len(faces)), axis])
    # Where the surface turns away from the axis, its projection would fold back over itself.
    unfolded = (facing[neighbours[0]] == facing[neighbours[1]]) == same_winding
    neighbours = neighbours[:, unfolded]
    depth = corners.mean(1)[np.arange(len(faces)), axis]

    group = axis
    while True:
        chart = _connected_pieces(neighbours, group)
        texels = _pack(_flatten(corners, normals, axis, chart), chart, side)
        overlapping = np.isin(chart, chart[_overlapping_faces(texels, side)])
        if not overlapping.any():
            uv[has_area] = texels / side
            return uv
        # A chart can cover itself without a fold, as a spiral staircase does when seen from above.
        group = 2 * chart + (overlapping & _in_upper_half(depth, chart))


def _neighbours(faces: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Return the pairs of faces that share an edge, (2, pairs), and whether they wind alike.

    Two faces wind alike if they run along their edge in opposite directions. An edge of three or
    more faces joins none of them, since they cannot all lie flat.
    """
    start, end = faces.ravel(), np.roll(faces, -1, 1).ravel()
    edge = np.minimum(start, end) * (faces.max() + 1) + np.maximum(start, end)
    order = np.argsort(edge, kind="stable")
    _, first, count = np.unique(edge[order], return_index=True, return_counts=True)
    pairs = order[first[count == 2] + [[0], [1]]]
    return pairs // 3, start[pairs[0]] == end[pairs[1]]


def _adjacency(pairs: Indices, n_faces: int) -> sparse.csr_array:
    rows, columns = pairs.ravel(), pairs[::-1].ravel()
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n_faces, n_faces))


def _projection_axes(normals: Floats, neighbours: Indices) -> Indices:
    """Choose for each face the axis (0, 1 or 2) that it and the faces around it point along most.

    Without the faces around it, every bump of a rough surface would become a chart.
    """
    adjacency, votes = _adjacency(neighbours, len(normals)), np.abs(normals)
    for _ in range(_SMOOTHING_STEPS):
        votes = votes + adjacency @ votes
    allowed = np.abs(normals) >= _MIN_COSINE * np.linalg.norm(normals, axis=1, keepdims=True)
    axis: Indices = (votes * allowed).argmax(1)
    return axis


def _connected_pieces(neighbours: Indices, group: Indices) -> Indices:
    """Number the connected pieces of each group of faces, and return each face's piece."""
    joined = neighbours[:, group[neighbours[0]] == group[neighbours[1]]]
    _, piece = connected_components(_adjacency(joined, len(group)), directed=False)
    return piece.astype(np.intp)


def _flatten(corners: Floats, normals: Floats, axis: Indices, chart: Indices) -> Floats:
    """Project each chart onto a plane, at its true area. Return the corners, (faces, 3, 2)."""
    areas, along_axis = np.linalg.norm(normals, axis=1), normals[np.arange(len(axis)), axis]
    # A chart's mean normal distorts it less than its axis does, unless some face is too oblique.
    aligned = normals * np.sign(along_axis)[:, None]
    mean = np.stack([np.bincount(chart, component) for component in aligned.T], 1)
    mean = (mean / np.linalg.norm(mean, axis=1, keepdims=True))[chart]
    too_oblique = np.bincount(chart, (aligned * mean).sum(1) < _MIN_COSINE * areas) > 0
    direction = np.where(too_oblique[chart, None], np.eye(3)[axis], mean)
    # Seen from its outer side, no chart shows the texture mirrored.
    direction *= np.where(np.bincount(chart, along_axis) < 0, -1, 1)[chart, None]

    right = np.cross(np.eye(3)[np.where(axis == 1, 2, 1)], direction)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    flat = corners @ np.stack([right, np.cross(right, direction)], 2)
    projected_areas = np.abs((normals * direction).sum(1))
    scale = np.sqrt(np.bincount(chart, areas) / np.bincount(chart, projected_areas))
    return _turned_to_smallest_box(flat * scale[chart, None, None], chart)


def _turned_to_smallest_box(flat: Floats, chart: Indices) -> Floats:
    """Turn each chart so that its bounding box is small, and wider than it is high."""

    def turned(angle: Floats) -> Floats:
        cos, sin, x, y = np.cos(angle), np.sin(angle), flat[..., 0], flat[..., 1]
        return np.stack([cos * x - sin * y, sin * x + cos * y], 2)

    sizes = np.array([_bounding_boxes(turned(angle), chart)[1] for angle in _TRIED_ANGLES])
    best = sizes.prod(2).argmin(0)
    width, height = sizes[best, np.arange(len(best))].T
    return turned((_TRIED_ANGLES[best] + np.pi / 2 * (height > width))[chart, None])


def _bounding_boxes(flat: Floats, chart: Indices) -> tuple[Floats, Floats]:
    """Return the lowest x and y of each chart, and its width and height. Both are (charts, 2)."""
    low, high = np.full((2, chart.max() + 1), np.inf), np.full((2, chart.max() + 1), -np.inf)
    owner = np.repeat(chart, 3)
    for k in range(2):
        np.minimum.at(low[k], owner, flat[..., k].ravel())
        np.maximum.at(high[k], owner, flat[..., k].ravel())
    return low.T, (high - low).T


def _pack(flat: Floats, chart: Indices, side: int) -> Floats:
    """Place the charts in the texture, as large as they fit. Return the corners, in texels."""
    low, sizes = _bounding_boxes(flat, chart)
    # Thousands of charts cannot each have a texel and a margin. They are packed for a larger
    # texture and then shrunk with it, so that neighbours share texels but still do not overlap.
    grid = max(side, 2 * (MARGIN + 1) * int(np.ceil(len(sizes) ** 0.5)))

    def boxes(scale: float) -> Floats:
        """Each chart is stretched to whole texels, so that a thin one is one texel wide."""
        return np.maximum(1, np.floor(sizes * scale))

    fits, too_large = 0.0, (grid - MARGIN + 1) / sizes.max()
    for _ in range(16):
        scale = (fits + too_large) / 2
        if _in_rows(boxes(scale) + MARGIN, grid) is None:
            too_large = scale
        else:
            fits = scale
    places = _in_rows(boxes(fits) + MARGIN, grid)
    assert places is not None
    within_box = (flat - low[chart, None]) * (boxes(fits) / sizes)[chart, None]
    texels: Floats = (places[chart, None] + MARGIN // 2 + within_box) * side / grid
    return texels


def _in_rows(boxes: Floats, side: int) -> Floats | None:
    """Set boxes, (n, 2) as width and height, in rows, the highest first.

    Return the top left corner of each, or None if they do not fit into the square.
    """
    order = np.argsort(-boxes[:, 1], kind="stable")
    widths, heights = boxes[order].T
    left = np.concatenate([[0], np.cumsum(widths)])
    places, start, top = np.empty_like(boxes), 0, 0.0
    while start < len(boxes):
        stop = int(np.searchsorted(left, left[start] + side, "right")) - 1
        if stop == start or top + heights[start] > side:
            return None
        places[order[start:stop], 0] = left[start:stop] - left[start]
        places[order[start:stop], 1] = top
        start, top = stop, top + heights[start]
    return places


def _overlapping_faces(texels: Floats, side: int) -> Indices:
    """Return the faces that share the centre of a texel with another face."""
    # Only where faces overlap does it matter whether the first or the last is drawn in front.
    order = np.repeat(np.arange(1.0, len(texels) + 1)[:, None], 3, 1)
    first, last = (rasterise(texels, depths, side, side) for depths in (order, order[::-1]))
    _, i, j = np.intersect1d(first.pixels, last.pixels, assume_unique=True, return_indices=True)
    # A centre that lies on the edge between two faces belongs to both, and is no overlap.
    inside = np.minimum(first.weights[i].min(1), last.weights[j].min(1)) > 1e-4
    overlapping: Indices = first.faces[i][inside & (first.faces[i] != last.faces[j])]
    return overlapping


def _in_upper_half(values: Floats, chart: Indices) -> NDArray[np.bool_]:
    """Return whether each face is in the half of its chart that has the higher values."""
    counts = np.bincount(chart)
    rank = np.argsort(np.lexsort((values, chart))) - (np.cumsum(counts) - counts)[chart]
    upper: NDArray[np.bool_] = rank >= counts[chart] / 2
    return upper
