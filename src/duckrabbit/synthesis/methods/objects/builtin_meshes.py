"""The built-in objects: six of the ten kinds that Athalye et al. (2018) used.

Each is made of simple solids and painted by formulas, so the package needs no mesh files. In the
front view, x points right, y up, and z toward the camera. A painting function takes points on the
surface, (n, 3), and returns their RGB colours.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from duckrabbit.synthesis.methods.objects.mesh import Part
from duckrabbit.synthesis.methods.objects.raster import Floats
from duckrabbit.synthesis.methods.objects.solids import (
    distance_to_cell_edge,
    ellipsoid,
    mix,
    smooth_noise,
    solid_of_revolution,
)

_BLACK, _WHITE = (0.05, 0.04, 0.04), (0.96, 0.95, 0.92)
_LEFT_AND_RIGHT = (-1, 1)


def baseball() -> list[Part]:
    """A white ball, with red stitches along a curved seam."""
    t, a, b = np.linspace(0, 2 * np.pi, 6000), 0.7, 0.3
    x, y = a * np.cos(t) + b * np.cos(3 * t), a * np.sin(t) - b * np.sin(3 * t)
    seam = np.stack([x, y, 2 * (a * b) ** 0.5 * np.sin(2 * t)], 1)
    arc_length = np.linalg.norm(np.gradient(seam, axis=0), axis=1).cumsum()

    def leather(points: Floats) -> Floats:
        distance, nearest = map(np.asarray, KDTree(seam[::3]).query(points))
        colour = mix(
            _WHITE, (0.84, 0.8, 0.72), 0.2 + 0.1 * smooth_noise(points, 4) + np.exp(-distance * 18)
        )
        colour = mix(colour, (0.3, 0.24, 0.2), 1.5 - distance * 110)
        stitch = np.sin(2 * np.pi * (88 * arc_length[3 * nearest] / arc_length[-1] + 7 * distance))
        return mix(colour, (0.7, 0.08, 0.1), np.minimum(3 * stitch + 0.3, (0.095 - distance) * 90))

    return [ellipsoid((1, 1, 1), leather)]


def orange() -> list[Part]:
    """An orange, with a stalk and one leaf."""

    def peel(points: Floats) -> Floats:
        colour = mix((1, 0.6, 0.06), (0.96, 0.45, 0.02), 0.5 + 0.15 * smooth_noise(points, 2))
        return mix(colour, (0.82, 0.36, 0.02), 0.28 * smooth_noise(points, 55))

    return [
        ellipsoid((1, 1, 0.94), peel),
        ellipsoid((0.09, 0.09, 0.04), (0.35, 0.4, 0.12), (0, 0, 0.94)),
        ellipsoid((0.03, 0.03, 0.09), (0.35, 0.27, 0.1), (0, 0, 0.98)),
        ellipsoid((0.33, 0.16, 0.02), (0.16, 0.42, 0.1), (0.34, 0, 0.95), (0, 12, 0)),
    ]


def barrel() -> list[Part]:
    """A wooden barrel, with six iron hoops."""

    def wood_and_iron(points: Floats) -> Floats:
        y, z, x = points.T
        lid = np.hypot(x, y) < 0.585
        plank = np.where(lid, 5 * x + 0.5, np.arctan2(y, x) * 10 / np.pi)
        grain = np.where(lid, smooth_noise(points, (3, 0, 50)), smooth_noise(points, (40, 2.5, 40)))
        shade = 0.45 + 0.13 * grain + 0.2 * np.sin(np.floor(plank) * 12.9)
        colour = mix((0.72, 0.5, 0.27), (0.42, 0.24, 0.11), shade)
        colour = mix(colour, (0.14, 0.08, 0.04), (np.abs(plank % 1 - 0.5) - 0.43) * 25)
        hoop = ~lid & (np.abs(np.abs(z)[:, None] - [0.3, 0.64, 0.86]).min(1) < 0.055)
        iron = mix((0.2, 0.2, 0.22), (0.4, 0.4, 0.42), 0.4 + 0.2 * smooth_noise(points, 9))
        return mix(colour, iron, hoop)

    wall = [(0.8 - 0.2 * z * z, z) for z in np.linspace(-0.9, 0.9, 19)]
    end = [(0.58, 0.9), (0.58, 0.84), (0.0, 0.84)]
    return [solid_of_revolution([(r, -z) for r, z in reversed(end)] + wall + end, wood_and_iron)]


def turtle() -> list[Part]:
    """A sea turtle, seen from above: shell, neck, head and tail, then flippers and eyes."""
    plate_centres = np.array(
        [(x, 0) for x in (-0.54, -0.27, 0, 0.27, 0.54)]
        + [(x, 0.32 * side) for x in (-0.42, -0.14, 0.14, 0.42) for side in _LEFT_AND_RIGHT]
        + [(0.78 * np.cos(t), 0.64 * np.sin(t)) for t in np.arange(22) * np.pi / 11]
    )
    scale_centres = np.random.default_rng(0).uniform(-1.1, 1.1, (9000, 3))

    def shell(points: Floats) -> Floats:
        to_edge = distance_to_cell_edge(points[:, :2], plate_centres)
        top = mix(
            (0.5, 0.36, 0.14), (0.22, 0.15, 0.07), 3.5 * to_edge + 0.16 * smooth_noise(points, 28)
        )
        top = mix(top, (0.82, 0.76, 0.52), 1.4 - to_edge * 60)
        belly = mix((0.88, 0.82, 0.58), (0.6, 0.52, 0.32), 1.2 - to_edge * 50)
        return mix(top, belly, -(points[:, 2] + 0.05) * 40)

    def skin(points: Floats) -> Floats:
        to_edge = distance_to_cell_edge(points, scale_centres)
        return mix((0.27, 0.29, 0.15), (0.8, 0.79, 0.58), 1.1 - to_edge * 60)

    parts = [
        ellipsoid((0.72, 0.58, 0.3), shell),
        ellipsoid((0.22, 0.13, 0.11), skin, (0.68, 0, -0.02)),
        ellipsoid((0.18, 0.135, 0.12), skin, (0.88, 0, 0.02)),
        ellipsoid((0.14, 0.04, 0.03), skin, (-0.74, 0, -0.04)),
    ]
    for side in _LEFT_AND_RIGHT:
        parts += [
            ellipsoid((0.14, 0.38, 0.04), skin, (0.36, 0.64 * side, -0.06), (0, 0, 18 * side)),
            ellipsoid((0.11, 0.22, 0.035), skin, (-0.6, 0.42 * side, -0.06), (0, 0, 45 * side)),
            ellipsoid((0.035, 0.03, 0.035), _BLACK, (0.95, 0.095 * side, 0.06)),
        ]
    return parts


def teddy() -> list[Part]:
    """A sitting teddy bear: body, head, muzzle and nose, then ears, eyes, limbs and a bow tie."""

    def fur(points: Floats) -> Floats:
        return mix((0.76, 0.54, 0.3), (0.5, 0.31, 0.14), 0.45 + 0.17 * smooth_noise(points, 60))

    cream, red = (0.92, 0.81, 0.63), (0.75, 0.1, 0.12)
    parts = [
        ellipsoid((0.46, 0.52, 0.4), fur, (0, -0.26, 0)),
        ellipsoid((0.43, 0.38, 0.37), fur, (0, 0.48, 0.03)),
        ellipsoid((0.18, 0.14, 0.15), cream, (0, 0.39, 0.33)),
        ellipsoid((0.065, 0.045, 0.04), _BLACK, (0, 0.44, 0.47)),
    ]
    for side in _LEFT_AND_RIGHT:
        parts += [
            ellipsoid((0.16, 0.16, 0.08), fur, (0.33 * side, 0.78, 0)),
            ellipsoid((0.09, 0.09, 0.04), cream, (0.34 * side, 0.79, 0.055)),
            ellipsoid((0.042, 0.042, 0.03), _BLACK, (0.155 * side, 0.57, 0.36)),
            ellipsoid((0.16, 0.35, 0.16), fur, (0.52 * side, -0.1, 0.1), (-25, 0, 48 * side)),
            ellipsoid((0.2, 0.2, 0.36), fur, (0.36 * side, -0.62, 0.26), (0, 28 * side, 0)),
            ellipsoid((0.12, 0.13, 0.05), cream, (0.51 * side, -0.62, 0.545), (0, 28 * side, 0)),
            ellipsoid((0.12, 0.07, 0.05), red, (0.1 * side, 0.12, 0.29)),
        ]
    return parts


def clownfish() -> list[Part]:
    """An orange fish with three white bands and black-edged fins, seen from the side."""
    amber = (0.98, 0.42, 0.05)

    def bands(points: Floats) -> Floats:
        x = points[:, 0] + 0.5 * points[:, 1] ** 2
        edge = (np.abs(x[:, None] - [0.5, 0, -0.56]) - [0.075, 0.1, 0.05]).min(1)
        colour = mix(
            amber, (0.85, 0.28, 0.03), 0.3 + points[:, 1] + 0.12 * smooth_noise(points, 45)
        )
        return mix(mix(colour, _BLACK, (0.035 - edge) * 120), _WHITE, -edge * 120)

    def fin(radii: tuple[float, float], centre: tuple[float, float, float], *angles: float) -> Part:
        def black_edged(points: Floats) -> Floats:
            from_body = np.linalg.norm(points / (0.8, 0.43, 0.25), axis=1)
            return mix(amber, _BLACK, (from_body / from_body.max(initial=1) - 0.92) * 40)

        return ellipsoid((*radii, 0.02), black_edged, centre, angles)

    parts = [
        ellipsoid((0.8, 0.43, 0.25), bands),
        fin((0.24, 0.28), (-0.88, 0, 0), 0, 0, 0),
        fin((0.26, 0.17), (0.16, 0.4, 0), 0, 0, -5),
        fin((0.21, 0.19), (-0.36, 0.37, 0), 0, 0, 20),
        fin((0.19, 0.16), (-0.36, -0.37, 0), 0, 0, -20),
        fin((0.1, 0.19), (0.16, -0.44, 0), 0, 0, -30),
    ]
    for side in _LEFT_AND_RIGHT:
        parts += [
            fin((0.17, 0.12), (0.2, -0.1, 0.29 * side), 0, 35 * side, 15),
            ellipsoid((0.05, 0.05, 0.035), _BLACK, (0.63, 0.08, 0.135 * side)),
        ]
    return parts


SHAPES: dict[str, Callable[[], list[Part]]] = {
    shape.__name__: shape for shape in (baseball, orange, barrel, turtle, teddy, clownfish)
}
# The WordNet id of the ImageNet class that each shape belongs to.
IMAGENET_CLASSES = {
    "baseball": "n02799071",
    "orange": "n07747607",
    "barrel": "n02795169",
    "turtle": "n01664065",
    "teddy": "n04399382",
    "clownfish": "n02607072",
}
