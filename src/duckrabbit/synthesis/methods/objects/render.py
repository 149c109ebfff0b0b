"""Poses. Each is a fixed linear map from a texture to pixels, so gradients pass through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from duckrabbit.synthesis.methods.objects.mesh import Mesh, unit_sphere
from duckrabbit.synthesis.methods.objects.raster import Floats, rasterise

# In radii of the object, which at the nearest distance just fits the 48° field of view.
_DISTANCE, _SHIFT, _FOCAL = (2.5, 3.0), 0.05, 1 / np.tan(np.radians(24))
_AMBIENT, _BRIGHTNESS, _LIGHT_HEIGHT = (0.5, 0.8), (0.9, 1.1), (-0.3, 1)
# Grey models are mostly digit models, which have only ever seen dark backgrounds.
_BACKGROUND, _GREY_BACKGROUND = (0.1, 1.0), (0.0, 0.15)
# Seen from up to 30° above or below, and rolled by up to 15°.
_UPRIGHT = (np.sin(np.radians(30)), 15 / 180)
_FLAT_SCALE, _FLAT_TURN, _FLAT_SHIFT, _FLAT_LIGHTEN = (0.9, 1.4), 22.5, 0.1, 0.05
_LUMA = torch.tensor([0.299, 0.587, 0.114])[:, None, None]


@dataclass(frozen=True)
class View:
    """pixels = texture(`grid`) × `gain` + `offset`. The gain is 0 on the background.

    `grid` is (height, width, 2) in [−1, 1], and the others broadcast to (3, height, width).
    """

    grid: Tensor
    gain: Tensor
    offset: Tensor


POSE_SIZE = 13
Camera = Callable[[Floats, int, int, int], View]
"""Returns the view of a pose for a number of channels, a height and a width.

A pose is `POSE_SIZE` numbers in [−1, 1]. Drawn uniformly, they give the whole range of views;
all at 0, they give the front view.
"""


def orbit(mesh: Mesh, *, upright: bool = False) -> Camera:
    """Any rotation, at varying distance and shift, under one moving light, on a plain colour.

    An `upright` object turns all the way round its y axis, and leans only a little.
    """
    lean = _UPRIGHT if upright else (1, 1)
    corners = unit_sphere(mesh.corners)
    surface = np.concatenate([2 * mesh.uv - 1, mesh.normals], 2)

    def camera(pose: Floats, channels: int, height: int, width: int) -> View:
        # With the sine of the elevation uniform, all rotations are equally likely.
        angles = [np.pi * pose[0], np.arcsin(lean[0] * pose[1]), np.pi * lean[1] * pose[2]]
        turn = Rotation.from_euler("yxz", angles).as_matrix()
        place = [*_SHIFT * pose[3:5], -_within(_DISTANCE, pose[5])]
        light = np.array([pose[6], _within(_LIGHT_HEIGHT, pose[7]), 1])
        ambient, brightness = _within(_AMBIENT, pose[8]), _within(_BRIGHTNESS, pose[9])

        seen = corners @ turn.T + place
        zoom = _FOCAL * min(height, width) / 2 * np.array([-1, 1])
        on_screen = seen[..., :2] / seen[..., 2:] * zoom + [width / 2, height / 2]
        fragments = rasterise(on_screen, -seen[..., 2], height, width)
        blended = fragments.blend(surface)
        # A face's normal is turned toward the camera, since files wind their faces either way.
        facing = -np.sign((mesh.normals.sum(1) @ turn.T * seen[:, 0]).sum(1))[fragments.faces]
        lit = (facing * (blended[:, 2:] @ (light @ turn)) / np.linalg.norm(light)).clip(0)
        maps = np.zeros((height * width, 3), np.float32)
        maps[fragments.pixels, :2] = blended[:, :2]
        maps[fragments.pixels, 2] = brightness * (ambient + (1 - ambient) * lit)
        planes = torch.from_numpy(maps).view(height, width, 3)
        gain = planes[None, ..., 2]
        return View(planes[..., :2], gain, (gain == 0) * _background(pose, channels))

    return camera


def tilt(pose: Floats, channels: int, height: int, width: int) -> View:
    """The 2D form: a photograph scaled, turned, shifted and lightened, on a plain colour."""
    angle = np.radians(_FLAT_TURN * pose[0])
    cos, sin = np.array([np.cos(angle), np.sin(angle)]) / _within(_FLAT_SCALE, pose[1])
    (x, y), lighten = _FLAT_SHIFT * pose[2:4], float(_FLAT_LIGHTEN * pose[4])
    affine = torch.tensor([[[cos, -sin * height / width, x], [sin * width / height, cos, y]]])
    grid = functional.affine_grid(affine.float(), [1, 1, height, width], align_corners=False)[0]
    inside = (grid.abs() <= 1).all(2)[None]
    return View(grid, inside.float(), torch.where(inside, lighten, _background(pose, channels)))


def render(texture: Tensor, views: Sequence[View], shape: Sequence[int]) -> Tensor:
    """Show a texture, (3, h, w), in each view, averaged down to (channels, height, width)."""
    grid = torch.cat([view.grid for view in views])[None]
    sampled = functional.grid_sample(texture[None], grid, "bilinear", "border", align_corners=False)
    colours = sampled[0].unflatten(1, (len(views), -1)).transpose(0, 1)
    gain, offset = torch.stack([v.gain for v in views]), torch.stack([v.offset for v in views])
    pixels = _shrink((colours * gain + offset).clamp(0, 1), shape)
    return pixels if shape[0] == 3 else (pixels * _LUMA).sum(1, keepdim=True)


def coverage(views: Sequence[View], shape: Sequence[int]) -> Tensor:
    """Return how much of each pixel, (n, height, width), the object covers."""
    return _shrink(torch.stack([view.gain > 0 for view in views]).float(), shape)[:, 0]


def _shrink(pixels: Tensor, shape: Sequence[int]) -> Tensor:
    factor = pixels.shape[-1] // shape[-1]
    return functional.avg_pool2d(pixels, factor) if factor > 1 else pixels


def _within(limits: tuple[float, float], position: float) -> float:
    return float(np.interp(position, (-1, 1), limits))


def _background(pose: Floats, channels: int) -> Tensor:
    limits = _BACKGROUND if channels == 3 else _GREY_BACKGROUND
    return torch.tensor([_within(limits, position) for position in pose[-3:]])[:, None, None]
