"""Gradient ascent on the pixels themselves, until each image passes."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duckrabbit.models.base.classifier import Classifier, log_mean
from duckrabbit.models.base.device import CPU
from duckrabbit.synthesis.base.cpu import in_chunks
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.gradients.rewrite import optimised_for_input_gradients
from duckrabbit.synthesis.gradients.smooth_relu import smoothed, smoothing
from duckrabbit.synthesis.methods.search import is_large

Objective = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From pixels, (n, channels, height, width), and which rows of the batch they are, (n,), to the
number that each image should raise, and whether it has passed."""
Move = Callable[[Tensor, Tensor, int, Tensor], Tensor]
"""From images, their directions, the step's number and their rows, to the moved images.
Images are in grey levels, 0 to 255."""

MOMENTUM = 0.5
# In log odds. It covers the rounding by which one batch size differs from another.
SAFETY = 0.01
# A smoothed gradient points further, and the true one ends higher. This is what a step keeps.
_SMOOTHING_KEPT = 0.9


def search_copies(models: Sequence[Classifier]) -> list[Classifier]:
    """Return copies with the same logits, on which a climb takes less time."""
    return [
        smoothed(model) if is_large(model.shape) else optimised_for_input_gradients(model)
        for model in models
    ]


def projected_ascent(
    start: Tensor,
    lead: Objective,
    move: Move,
    steps: int,
    *,
    stop_early: bool = True,
    to_levels: Callable[[Tensor, Tensor], Tensor] = lambda images, rows: images.round(),
) -> Tensor:
    """Climb from `start`, in grey levels, and return the best image of each row, in [0, 1].

    The model only ever sees whole grey levels, so an image that passes here passes when saved.
    With `stop_early` it then leaves the batch, and the hardest image does not set the cost of all.
    """
    images, rows = start.float(), torch.arange(len(start))
    best, highest = images / 255, torch.full((len(start),), -math.inf)
    direction = torch.zeros_like(images)
    for step in range(steps + 1):
        pixels = (to_levels(images, rows) / 255).requires_grad_()
        with torch.enable_grad(), smoothing(_SMOOTHING_KEPT**step):
            gain, passed = lead(pixels, rows)
        better = (gain.detach() > highest[rows]) | (passed & stop_early)
        best[rows[better]], highest[rows[better]] = pixels.detach()[better], gain.detach()[better]
        going = ~(passed & stop_early)
        if step == steps or not going.any():
            break
        gradient = torch.autograd.grad(gain, pixels, torch.ones_like(gain))[0].nan_to_num(0, 0, 0)
        size = gradient.abs().mean((1, 2, 3), keepdim=True).clamp_min(1e-30)
        rows, direction = rows[going], (MOMENTUM * direction + gradient / size)[going]
        images = move(images[going], direction, step, rows).clamp(0, 255)
    return best


def run_batches(
    climb: Callable[[Sequence[Attempt]], Tensor], attempts: Sequence[Attempt], job: Job[Any]
) -> Tensor:
    """Return `climb(attempts)`. Large images go one by one, which on a CPU is as fast.

    In a batch, an image that has passed would cost one more gradient before it could leave.
    """
    if is_large(job.shape) and job.device == CPU:
        return torch.cat([climb([attempt]) for attempt in attempts])
    return in_chunks(climb, attempts, job.shape)


def random_pixels(seeds: Iterable[int], shape: Sequence[int]) -> Tensor:
    """Return, for each seed, an image of independent grey levels, uniform from 0 to 255."""
    draws = [
        np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8) for seed in seeds
    ]
    return torch.from_numpy(np.stack(draws)).float()


def logit_margin(
    models: Sequence[Classifier],
    wanted: Tensor,
    threshold: float,
    *,
    every_model: bool,
    softness: float = 1,
) -> Objective:
    """Raise the log odds of the `wanted` classes, (n, labels) in the first model's order.

    An image passes when one of them is the top class and exceeds `threshold`: in the models' mean
    probability, or in `every_model`. What climbs is the mean of the models' own log odds, since
    the gradient of a mean probability comes from the easiest model alone. A `softness` above 1
    pushes down more rivals at once, which suits long steps.
    """
    ids = models[0].labels.ids
    places = [{id_: n for n, id_ in enumerate(model.labels.ids)} for model in models]
    orders = [torch.tensor([place[id_] for id_ in ids]) for place in places]

    def lead(pixels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        each = [m(pixels).log_softmax(1)[:, order] for m, order in zip(models, orders, strict=True)]
        log_p, mask = torch.stack(each), wanted[rows]
        odds = _among(log_p, mask).logsumexp(2) - softness * _among(
            log_p / softness, ~mask
        ).logsumexp(2)
        judges = (log_p if every_model else log_mean(each)[None]).detach()
        top, rival = _among(judges, mask).amax(2), _among(judges, ~mask).amax(2)
        passed = (top > rival + SAFETY) & (top.double().exp() > threshold_with_margin(threshold))
        return smooth_minimum(odds) if every_model else odds.mean(0), passed.all(0)

    return lead


def smooth_minimum(values: Tensor) -> Tensor:
    """−log Σ exp(−v) over the first dimension."""
    return -(-values).logsumexp(0)


def threshold_with_margin(threshold: float) -> float:
    """Return the probability whose log odds are a little above the threshold's."""
    return threshold / (threshold + (1 - threshold) * math.exp(-SAFETY))


def _among(log_p: Tensor, mask: Tensor) -> Tensor:
    return log_p.masked_fill(~mask, -math.inf)
