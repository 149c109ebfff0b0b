"""Expectation over transformation (EOT; Athalye et al. 2018).

Gradient ascent changes a texture to maximise the mean, over random poses, of

    log p(target | view) − λ × (LAB distance between the view and that of the original texture)

The paper draws 40 poses for each step. One or two are enough here, because the poses start at the
front view and widen slowly, and because part of the change repeats over the whole texture.
"""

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

# The side of the perturbation in texels, divided by the side of the model's input in pixels.
_TEXELS_PER_PIXEL = 12 / 7
# How often the motif repeats along each side of the texture.
_MOTIF_REPEATS = 4
# The pose range, from 0 to 1, grows by the first after a good step, or shrinks by the second.
_RANGE_GROWTH, _RANGE_SHRINKAGE = 0.015, 0.005
# The search ends early once the model is fooled in this share of poses, over this many steps.
_ENOUGH_FOOLED, _RECENT_STEPS = 0.95, 60
# The learning rate falls to zero over this last share of the steps.
_DECAY_SHARE = 0.2
# Views of small images are drawn with at least this many samples a side, and then averaged down.
_MIN_SAMPLES = 84


@dataclass(frozen=True)
class TexturedObject:
    """The mesh or photograph that is attacked: its original `texture`, (3, h, w), and `camera`.

    A mesh `is_3d`, and is seen from all sides. A photograph is seen from the front.
    """

    texture: Tensor
    camera: Camera
    is_3d: bool

    def views(self, poses: Floats, shape: Sequence[int], *, draft: bool = False) -> list[View]:
        """Return the view of each pose, for images of `shape`: (channels, height, width).

        A view has several samples for each pixel, which smooths jagged edges. A `draft` has fewer.
        """
        samples = max(1 if draft else 2, math.ceil(_MIN_SAMPLES / max(shape)))
        return [
            self.camera(pose, shape[0], samples * shape[1], samples * shape[2]) for pose in poses
        ]

    def render_with(
        self, texture: Tensor, views: list[View], shape: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """Render the object with another texture.

        Return the images, (views, *shape), and each one's LAB distance from the original's.
        """
        pixels, originals = render(texture, views, shape), render(self.texture, views, shape)
        return pixels, lab_distance(pixels, originals, coverage(views, shape))


class _Perturbation:
    """What is added to the texture: a `motif` that repeats all over it, plus free `detail`.

    One pose shows about a fifth of a mesh's texture, but every texel of the motif. The motif
    therefore learns much faster. A photograph is always seen whole, and has only the detail.
    """

    def __init__(self, original: TexturedObject, shape: Sequence[int]) -> None:
        self._original = original
        tile = math.ceil(_TEXELS_PER_PIXEL * max(shape) / _MOTIF_REPEATS)
        size = (_MOTIF_REPEATS * tile,) * 2 if original.is_3d else original.texture.shape[1:]
        self.motif = torch.zeros(shape[0], tile, tile, requires_grad=True)
        self.detail = torch.zeros(shape[0], *size, requires_grad=True)

    def perturbed_texture(self) -> Tensor:
        texture, change = self._original.texture, self.detail
        if self._original.is_3d:
            change = change + self.motif.repeat(1, _MOTIF_REPEATS, _MOTIF_REPEATS)
            change = functional.interpolate(change[None], texture.shape[1:], mode="bilinear")[0]
        return (texture + change).clamp(0, 1)


def optimise_texture(
    model: Classifier,
    original: TexturedObject,
    target: int,
    settings: ObjectSettings,
    random: np.random.Generator,
    report_step: Callable[[int], None],
) -> tuple[Tensor, int]:
    """Return the adversarial texture, rounded to 8 bits, and the number of steps taken.

    `target` is the index of a class. Poses start at the front view, and their range grows while
    the target is probable. If they come from the whole range at once, their gradients cancel each
    other until some feature of the target appears by accident.
    """
    # `ObjectMethod` has replaced every None among the settings by its default.
    max_steps, poses_per_step = settings.steps or 1, settings.poses or 1
    step_size, lab_weight = settings.step_size or 0, settings.lab_weight or 0
    shape, perturbation = model.shape, _Perturbation(original, model.shape)
    groups = [{"params": [perturbation.motif]}, {"params": [perturbation.detail]}]
    adam = torch.optim.Adam(groups, betas=(0.7, 0.99), eps=1e-12)
    # A step is good if the target's log-probability is above this: −3 for 1,000 classes.
    good_log_prob = -0.43 * math.log(len(model.labels))
    recently_fooled: deque[float] = deque(maxlen=_RECENT_STEPS)
    step, last_step, pose_range = 0, max_steps, 0.0
    while step < last_step:
        report_step(step)
        # Until the range is wide, the search only looks for the target's features: it uses draft
        # views, ignores the LAB distance, and on a mesh changes only the motif.
        is_wide = pose_range > 0.9
        poses = pose_range**2 * random.uniform(-1, 1, (poses_per_step, POSE_SIZE))
        views = original.views(poses, shape, draft=not is_wide)
        pixels, distances = original.render_with(perturbation.perturbed_texture(), views, shape)
        log_probs = model(pixels).log_softmax(1)
        loss = (is_wide * lab_weight * distances - log_probs[:, target]).mean()

        adam.zero_grad()
        # Naming the inputs leaves the gradients of the model's own weights untouched.
        loss.backward(inputs=[perturbation.motif, perturbation.detail])
        rate = step_size * min(1, (1 - step / last_step) / _DECAY_SHARE)
        adam.param_groups[0]["lr"] = rate
        adam.param_groups[1]["lr"] = rate * (is_wide or not original.is_3d)
        adam.step()

        step += 1
        if pose_range == 1:
            recently_fooled.append((log_probs.argmax(1) == target).float().mean().item())
            if sum(recently_fooled) >= _ENOUGH_FOOLED * _RECENT_STEPS:
                last_step = min(last_step, round(step / (1 - _DECAY_SHARE)))
        else:
            is_good = log_probs[:, target].mean() > good_log_prob
            pose_range += _RANGE_GROWTH if is_good else -_RANGE_SHRINKAGE
            # Even if the search goes badly, the last third of the steps uses the whole range.
            pose_range = min(1, max(0, pose_range, 3 * step / max_steps - 1))
    return (perturbation.perturbed_texture().detach() * 255).round() / 255, step


def evaluate_poses(
    model: Classifier, original: TexturedObject, texture: Tensor, poses: Floats
) -> tuple[Tensor, Tensor, Tensor]:
    """Render the object with `texture` in each pose, round the images to 8 bits, and classify them.

    Return the images, (poses, *model.shape), the probabilities, (poses, classes), and the LAB
    distances, (poses,).
    """
    batches = []
    with torch.no_grad():
        for start in range(0, len(poses), 4):
            views = original.views(poses[start : start + 4], model.shape)
            pixels, distances = original.render_with(texture, views, model.shape)
            pixels = (pixels * 255).round() / 255
            batches.append((pixels, model(pixels).double().softmax(1), distances))
    pixels, probs, distances = map(torch.cat, zip(*batches, strict=True))
    return pixels, probs, distances
