"""Stand-in realism ratings, made by rule.

BAM's surrogate is regressed on how often people said "this is a digit". Those ratings are not
public, so here an image is rated 1 if it is one unbroken stroke of solid ink, and 0 if it is
broken up, blotted, ghosted, smeared, noisy, tiny or scribbled over. No person rated anything.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.models.base.classifier import to_images
from duckrabbit.models.training.augment import warp
from duckrabbit.stimuli.measures import count_strokes

# A square of ink with this side, in pixels, is no pen's stroke.
_BLOT = 7


def stand_in_ratings(digits: Tensor) -> tuple[Tensor, Tensor]:
    """Return three images for each digit, (3n, 1, height, width), and their ratings, (3n,)."""
    # These changes may or may not spoil a digit, which teaches where the line is.
    changed = _each_a_share(warp(digits, 1.0), (_cut, _stray_mark, _thicken, _cut, _blot))
    doubtful = torch.cat([digits, changed])
    one_stroke = torch.tensor(count_strokes(to_images(doubtful)) == 1)
    blotted = functional.avg_pool2d(doubtful, _BLOT, 1).amax((1, 2, 3)) > 0.9
    spoilt = _each_a_share(
        digits, (_ghost, _scribble, _static, _smear, _faint, _jumble, _smudge, _stub)
    )
    ratings = torch.cat([(one_stroke & ~blotted).float(), torch.zeros(len(spoilt))])
    return torch.cat([doubtful, spoilt]).clamp(0, 1), ratings


def _each_a_share(pixels: Tensor, changes: Sequence[Callable[[Tensor], Tensor]]) -> Tensor:
    shares = _shuffled(pixels).tensor_split(len(changes))
    return torch.cat([change(share) for change, share in zip(changes, shares, strict=True)])


def _shuffled(pixels: Tensor) -> Tensor:
    return pixels[torch.randperm(len(pixels))]


def _uniform(pixels: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(pixels), 1, 1, 1)


def _offsets(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's vertical and horizontal distance from a random point of its image's ink."""
    height, width = pixels.shape[2:]
    point = torch.multinomial(pixels.flatten(1) + 1e-6, 1)[:, :, None, None]
    return torch.arange(height)[:, None] - point // width, torch.arange(width) - point % width


def _spot(pixels: Tensor, low: float, high: float) -> Tensor:
    down, across = _offsets(pixels)
    return (_uniform(pixels, low, high) - (down**2 + across**2).sqrt()).clamp(0, 1)


def _cut(pixels: Tensor) -> Tensor:
    return pixels * (1 - _uniform(pixels, 0.55, 1.3).clamp(max=1) * _spot(pixels, 2.0, 4.0))


def _stray_mark(pixels: Tensor) -> Tensor:
    other = warp(_shuffled(pixels), 3.0)
    return torch.maximum(pixels, other * _spot(other, 1.5, 4.0))


def _ghost(pixels: Tensor) -> Tensor:
    return torch.maximum(pixels, warp(_shuffled(pixels), 1.0) * _uniform(pixels, 0.25, 0.6))


def _scribble(pixels: Tensor) -> Tensor:
    return torch.maximum(pixels, warp(_shuffled(pixels).transpose(2, 3), 2.0))


def _static(pixels: Tensor) -> Tensor:
    return pixels + _uniform(pixels, 0.08, 0.8) * torch.randn_like(pixels)


def _smear(pixels: Tensor) -> Tensor:
    return functional.avg_pool2d(pixels, 5, 1, 2) * _uniform(pixels, 1.0, 1.4)


def _faint(pixels: Tensor) -> Tensor:
    return pixels * _uniform(pixels, 0.0, 0.65)


def _blot(pixels: Tensor) -> Tensor:
    return torch.maximum(pixels, _spot(pixels, 3.5, 8.0))


def _thicken(pixels: Tensor) -> Tensor:
    return functional.max_pool2d(pixels, 3, 1, 1)


def _jumble(pixels: Tensor) -> Tensor:
    return pixels.roll((pixels.shape[2] // 3, pixels.shape[3] // 2), (2, 3))


def _smudge(pixels: Tensor) -> Tensor:
    mottle = functional.avg_pool2d(torch.rand_like(pixels), 3, 1, 1) + _uniform(pixels, -0.1, 0.3)
    spread = functional.avg_pool2d(_thicken(_thicken(pixels)), 3, 1, 1)
    return torch.maximum(pixels * _uniform(pixels, 0.5, 1.0), spread * mottle)


def _stub(pixels: Tensor) -> Tensor:
    return pixels * _spot(pixels, 3.0, 6.0)
