"""Simple solids and patterns, from which the built-in shapes are made."""

from collections.abc import Callable, Sequence

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from duckrabbit.synthesis.methods.objects.mesh import Part
from duckrabbit.synthesis.methods.objects.raster import Floats

Triple = Sequence[float]
Colour = Triple | Callable[[Floats], Floats]
"""One RGB colour, or a function from points, (n, 3), to theirs."""


def ellipsoid(
    radii: Triple, colour: Colour, at: Triple = (0, 0, 0), turn: Triple = (0, 0, 0)
) -> Part:
    """An ellipsoid, turned about x, y and z in degrees, and then moved."""
    ball = trimesh.creation.icosphere(2 + (max(radii) > 0.3) + (min(radii) > 0.8))
    turned = Rotation.from_euler("xyz", turn, degrees=True).apply(ball.vertices * radii)
    return _painted(turned + at, ball.faces, colour)


def lathe(outline: Sequence[tuple[float, float]], colour: Colour) -> Part:
    """The solid that an outline of (radius, height) sweeps about the y axis."""
    solid = trimesh.creation.revolve(outline, sections=48)
    return _painted(solid.vertices[:, [1, 2, 0]], solid.faces, colour)


def _painted(vertices: Floats, faces: Floats, colour: Colour) -> Part:
    indices = np.asarray(faces, np.intp)
    corners = np.asarray(vertices)[indices]
    return Part(
        np.asarray(vertices),
        indices,
        lambda part: colour(part.blend(corners)) if callable(colour) else np.array(colour),
    )


def mix(under: Triple | Floats, over: Triple | Floats, amount: np.ndarray) -> Floats:
    """Lay one colour over another, by an amount for each point that is clipped to [0, 1]."""
    share = np.clip(amount, 0, 1).astype(float)[:, None]
    mixed: Floats = (1 - share) * np.asarray(under) + share * np.asarray(over)
    return mixed


def mottle(points: Floats, frequency: float | Triple) -> Floats:
    """Smooth noise with a standard deviation of about 1: a fixed sum of plane waves."""
    waves = np.random.default_rng(0).normal(size=(4, 24))
    summed: Floats = np.sin(points * frequency @ waves[:3] + 6 * waves[3]).sum(1) / 12**0.5
    return summed


def cell_walls(points: Floats, centres: Floats) -> Floats:
    """How far each point is from the border between its two nearest centres."""
    distances: Floats = np.asarray(KDTree(centres).query(points, 2)[0])
    return distances[:, 1] - distances[:, 0]
