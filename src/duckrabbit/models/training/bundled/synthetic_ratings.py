"""Realism ratings that are made by a rule, to stand in for those of people.

Wei et al. (2025) fit their surrogate to how often people said "this is a digit". Those ratings are
not public. So here an image is rated 1 if it is one unbroken stroke of solid ink, and 0 if it is
broken up, blotted, ghosted, smeared, noisy, tiny or scribbled over. No person rated anything.

Each distortion below takes and returns pixels, (n, 1, height, width), with white ink on black.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.models.base.classifier import to_images
from duckrabbit.models.training.fit.augment import warp
from duckrabbit.stimuli.measures import count_strokes

# A solid square of ink with this side, in pixels, is too thick to be the stroke of a pen.
_BLOT_SIDE = 7

Distortion = Callable[[Tensor], Tensor]


def stand_in_ratings(digits: Tensor) -> tuple[Tensor, Tensor]:
    """Return 3n images, (3n, 1, height, width), and their ratings of 0 or 1, (3n,).

    The images are the n digits, n mildly distorted digits, and n severely distorted ones.
    """
    # A mild distortion may or may not spoil a digit, so these teach where the boundary lies.
    mild = (_cut_gap, _add_stray_mark, _thicken, _cut_gap, _add_blot)
    severe = (_add_ghost, _scribble_over, _add_noise, _blur, _fade, _wrap_around, _smudge, _stub)
    to_be_judged = torch.cat([digits, _distort_in_equal_parts(warp(digits, 1.0), mild)])
    is_one_stroke = torch.tensor(count_strokes(to_images(to_be_judged)) == 1)
    has_blot = functional.avg_pool2d(to_be_judged, _BLOT_SIDE, 1).amax((1, 2, 3)) > 0.9
    spoilt = _distort_in_equal_parts(digits, severe)
    ratings = torch.cat([(is_one_stroke & ~has_blot).float(), torch.zeros(len(spoilt))])
    return torch.cat([to_be_judged, spoilt]).clamp(0, 1), ratings


def _distort_in_equal_parts(pixels: Tensor, distortions: Sequence[Distortion]) -> Tensor:
    """Split the images at random into equal parts, and apply one distortion to each part."""
    parts = _shuffled(pixels).tensor_split(len(distortions))
    return torch.cat([distort(part) for distort, part in zip(distortions, parts, strict=True)])


def _shuffled(pixels: Tensor) -> Tensor:
    return pixels[torch.randperm(len(pixels))]


def _uniform(pixels: Tensor, low: float, high: float) -> Tensor:
    """Draw one number for each image, (n, 1, 1, 1)."""
    return low + (high - low) * torch.rand(len(pixels), 1, 1, 1)


def _disc_on_ink(pixels: Tensor, least_radius: float, most_radius: float) -> Tensor:
    """Return for each image the mask of a soft-edged disc around a random point of its ink."""
    height, width = pixels.shape[2:]
    centre = torch.multinomial(pixels.flatten(1) + 1e-6, 1)[:, :, None, None]
    down = torch.arange(height)[:, None] - centre // width
    across = torch.arange(width) - centre % width
    radius = _uniform(pixels, least_radius, most_radius)
    return (radius - (down**2 + across**2).sqrt()).clamp(0, 1)


def _cut_gap(pixels: Tensor) -> Tensor:
    depth = _uniform(pixels, 0.55, 1.3).clamp(max=1)
    return pixels * (1 - depth * _disc_on_ink(pixels, 2.0, 4.0))


def _add_stray_mark(pixels: Tensor) -> Tensor:
    """Add a small piece of another digit."""
    other = warp(_shuffled(pixels), 3.0)
    return torch.maximum(pixels, other * _disc_on_ink(other, 1.5, 4.0))


def _add_blot(pixels: Tensor) -> Tensor:
    return torch.maximum(pixels, _disc_on_ink(pixels, 3.5, 8.0))


def _thicken(pixels: Tensor) -> Tensor:
    return functional.max_pool2d(pixels, 3, 1, 1)


def _add_ghost(pixels: Tensor) -> Tensor:
    """Add another digit, faintly."""
    return torch.maximum(pixels, warp(_shuffled(pixels), 1.0) * _uniform(pixels, 0.25, 0.6))


def _scribble_over(pixels: Tensor) -> Tensor:
    """Add another digit, lying on its side."""
    return torch.maximum(pixels, warp(_shuffled(pixels).transpose(2, 3), 2.0))


def _add_noise(pixels: Tensor) -> Tensor:
    return pixels + _uniform(pixels, 0.08, 0.8) * torch.randn_like(pixels)


def _blur(pixels: Tensor) -> Tensor:
    return functional.avg_pool2d(pixels, 5, 1, 2) * _uniform(pixels, 1.0, 1.4)


def _fade(pixels: Tensor) -> Tensor:
    return pixels * _uniform(pixels, 0.0, 0.65)


def _wrap_around(pixels: Tensor) -> Tensor:
    """Shift the digit so far that its pieces come back in at the opposite edges."""
    return pixels.roll((pixels.shape[2] // 3, pixels.shape[3] // 2), (2, 3))


def _smudge(pixels: Tensor) -> Tensor:
    """Surround the strokes with a mottled grey halo."""
    mottle = functional.avg_pool2d(torch.rand_like(pixels), 3, 1, 1) + _uniform(pixels, -0.1, 0.3)
    halo = functional.avg_pool2d(_thicken(_thicken(pixels)), 3, 1, 1)
    return torch.maximum(pixels * _uniform(pixels, 0.5, 1.0), halo * mottle)


def _stub(pixels: Tensor) -> Tensor:
    """Keep only a small piece of the digit."""
    return pixels * _disc_on_ink(pixels, 3.0, 6.0)
