"""The simple solids and colour patterns from which the built-in shapes are made."""

from collections.abc import Callable, Sequence

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from duckrabbit.synthesis.methods.objects.mesh import Part
from duckrabbit.synthesis.methods.objects.raster import Floats

Triple = Sequence[float]
Colour = Triple | Callable[[Floats], Floats]
"""One RGB colour, or a function from points, (n, 3), to their colours, (n, 3)."""


def ellipsoid(
    radii: Triple, colour: Colour, centre: Triple = (0, 0, 0), angles: Triple = (0, 0, 0)
) -> Part:
    """Return an ellipsoid, rotated about x, y and z by `angles` in degrees, and then moved."""
    subdivisions = 2 + (max(radii) > 0.3) + (min(radii) > 0.8)  # A large one needs more faces.
    ball = trimesh.creation.icosphere(subdivisions)
    turned = Rotation.from_euler("xyz", angles, degrees=True).apply(ball.vertices * radii)
    return _painted(turned + centre, ball.faces, colour)


def solid_of_revolution(outline: Sequence[tuple[float, float]], colour: Colour) -> Part:
    """Return the solid made by rotating an outline of (radius, height) points about the y axis."""
    solid = trimesh.creation.revolve(outline, sections=48)
    return _painted(solid.vertices[:, [1, 2, 0]], solid.faces, colour)


def _painted(vertices: Floats, faces: Floats, colour: Colour) -> Part:
    indices = np.asarray(faces, np.intp)
    corners = np.asarray(vertices)[indices]
    return Part(
        np.asarray(vertices),
        indices,
        lambda points: (
            colour(points.interpolate(corners)) if callable(colour) else np.array(colour)
        ),
    )


def mix(under: Triple | Floats, over: Triple | Floats, amount: np.ndarray) -> Floats:
    """Blend two colours at each point: `amount` 0 or less gives `under`, and 1 or more `over`."""
    share = np.clip(amount, 0, 1).astype(float)[:, None]
    mixed: Floats = (1 - share) * np.asarray(under) + share * np.asarray(over)
    return mixed


def smooth_noise(points: Floats, frequency: float | Triple) -> Floats:
    """Return noise with a standard deviation of about 1 at each point: a fixed sum of sines."""
    waves = np.random.default_rng(0).normal(size=(4, 24))
    summed: Floats = np.sin(points * frequency @ waves[:3] + 6 * waves[3]).sum(1) / 12**0.5
    return summed


def distance_to_cell_edge(points: Floats, centres: Floats) -> Floats:
    """Return how much further each point is from its second nearest centre than from its nearest.

    This is 0 on the edges of the centres' Voronoi cells, which look like scales.
    """
    distances: Floats = np.asarray(KDTree(centres).query(points, 2)[0])
    return distances[:, 1] - distances[:, 0]
