"""Expectation over transformation: climb E[log p(target) − λ × LAB distance] over poses."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.methods.objects.cielab import lab_distance
from duckrabbit.synthesis.methods.objects.raster import Floats
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, Camera, View, coverage, render
from duckrabbit.synthesis.methods.objects.settings import ObjectSettings

# The change has this many texels a side for each pixel of a view, and its motif repeats so often.
_DETAIL, _REPEATS = 12 / 7, 4
_WIDEN, _NARROW = 0.015, 0.005
# The search winds down, over this share of its steps, once nearly all recent poses fool.
_RECENT, _ENOUGH, _WIND_DOWN = 60, 0.95, 0.2


@dataclass(frozen=True)
class Subject:
    """What gets a new texture: the `texture` that it has, (3, h, w), and its `camera`.

    A `solid` is seen from all sides, and a photograph from the front.
    """

    texture: Tensor
    camera: Camera
    solid: bool

    def views(self, poses: Floats, shape: Sequence[int], *, draft: bool = False) -> list[View]:
        """Views have several samples a pixel, against jagged edges; a `draft` has fewer."""
        samples = max(1 if draft else 2, math.ceil(84 / max(shape)))
        return [
            self.camera(pose, shape[0], samples * shape[1], samples * shape[2]) for pose in poses
        ]

    def show(self, texture: Tensor, views: list[View], shape: Sequence[int]) -> list[Tensor]:
        """Return the views of another texture, and each one's LAB distance from the original."""
        pixels, originals = (render(t, views, shape) for t in (texture, self.texture))
        return [pixels, lab_distance(pixels, originals, coverage(views, shape))]


class _Change:
    """What is added to a texture: a `motif` that repeats all over it, and free `detail`.

    A pose shows a fifth of a solid, but every texel of the motif, which so learns much faster.
    """

    def __init__(self, subject: Subject, shape: Sequence[int]) -> None:
        self._original = subject.texture
        tile = math.ceil(_DETAIL * max(shape) / _REPEATS)
        size = (_REPEATS * tile,) * 2 if subject.solid else subject.texture.shape[1:]
        self.motif = torch.zeros(shape[0], tile, tile, requires_grad=True)
        self.detail = torch.zeros(shape[0], *size, requires_grad=True)
        self._solid = subject.solid

    def texture(self) -> Tensor:
        change = self.detail
        if self._solid:
            change = change + self.motif.repeat(1, _REPEATS, _REPEATS)
            size = self._original.shape[1:]
            change = functional.interpolate(change[None], size, mode="bilinear")[0]
        return (self._original + change).clamp(0, 1)


def optimise_texture(
    model: Classifier,
    subject: Subject,
    target: int,
    settings: ObjectSettings,
    random: np.random.Generator,
    report: Callable[[int], None],
) -> tuple[Tensor, int]:
    """Return the adversarial texture, in whole grey levels, and the steps that it took.

    Poses start at the front view and spread out as the target takes hold. Drawn from the whole
    range at once, their gradients cancel until the target's features appear by chance.
    """
    shape, change = model.shape, _Change(subject, model.shape)
    groups = [{"params": [change.motif]}, {"params": [change.detail]}]
    adam = torch.optim.Adam(groups, betas=(0.7, 0.99), eps=1e-12)
    # The log-probability at which the target counts as having taken hold: −3 of 1,000 classes.
    foothold = -0.43 * math.log(len(model.labels))
    fooled: deque[float] = deque(maxlen=_RECENT)
    steps, step_size, weight = (
        settings.steps or 1,
        settings.step_size or 0,
        settings.lab_weight or 0,
    )
    step, end, spread = 0, steps, 0.0
    while step < end:
        report(step)
        wide = spread > 0.9
        poses = spread**2 * random.uniform(-1, 1, (settings.poses or 1, POSE_SIZE))
        views = subject.views(poses, shape, draft=not wide)
        pixels, distance = subject.show(change.texture(), views, shape)
        log_p = model(pixels).log_softmax(1)
        adam.zero_grad()
        (wide * weight * distance - log_p[:, target]).mean().backward()
        rate = step_size * min(1, (1 - step / end) / _WIND_DOWN)
        adam.param_groups[0]["lr"] = rate
        adam.param_groups[1]["lr"] = rate * (wide or not subject.solid)
        adam.step()

        step += 1
        if spread == 1:
            fooled.append((log_p.argmax(1) == target).float().mean().item())
            if sum(fooled) >= _ENOUGH * _RECENT:
                end = min(end, round(step / (1 - _WIND_DOWN)))
        else:
            spread += _WIDEN if log_p[:, target].mean() > foothold else -_NARROW
            # However badly it goes, the last third of the steps sees every pose.
            spread = min(1, max(0, spread, 3 * step / steps - 1))
    return (change.texture().detach() * 255).round() / 255, step


def try_poses(
    model: Classifier, subject: Subject, texture: Tensor, poses: Floats
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the 8-bit views of a texture, their probabilities and their LAB distances."""
    parts = []
    with torch.no_grad():
        for start in range(0, len(poses), 4):
            views = subject.views(poses[start : start + 4], model.shape)
            pixels, distance = subject.show(texture, views, model.shape)
            pixels = (pixels * 255).round() / 255
            parts.append((pixels, model(pixels).double().softmax(1), distance))
    pixels, probabilities, distance = map(torch.cat, zip(*parts, strict=True))
    return pixels, probabilities, distance
