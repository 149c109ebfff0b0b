"""Climb the target's log-probability by changing the patch alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.synthesis.gradients.smooth_relu import smoothing
from duckrabbit.synthesis.methods.patch.placement import Place
from duckrabbit.synthesis.methods.patch.receptive_field import PatchScorer

_MOMENTUM, _MEMORY = 0.8, 0.95
# A patch gets this many steps from one start, of which the last few follow a sharper gradient.
_STEPS_A_START, _SHARP_STEPS, _SHARP = 300, 30, 0.25
# A transferable patch takes this many steps on each draw of this many images.
_STEPS_A_DRAW, _IMAGES_A_DRAW, _IMAGES_A_STEP = 10, 8, 2
# It is finished once it has passed on this many images in a row.
_RUN_OF_PASSES = 60


@dataclass(frozen=True)
class Search:
    """`passes` tests logits against target columns, and `report` hears of each step."""

    scorer: PatchScorer
    steps: int
    step_size: float
    passes: Callable[[Tensor, Tensor], Tensor]
    report: Callable[[int], None]

    def rate(self, step: int) -> float:
        """Long strides find the target's features, and shorter ones then refine them."""
        return self.step_size * max(0.1, 0.5 ** (step / 150))


class _Climber:
    """Adam on gradients of unit length, for patches that stay within the displayable range."""

    def __init__(self, patches: Tensor) -> None:
        self.patches = patches.clone()
        self._mean, self._power = torch.zeros_like(patches), torch.zeros_like(patches)

    def shown(self, rows: Tensor) -> Tensor:
        """Return patches as they would be saved, ready to take a gradient."""
        return ((self.patches[rows] * 255).round() / 255).requires_grad_()

    def climb(self, rows: Tensor, gradient: Tensor, step: int, rate: float) -> None:
        length = torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True)
        unit = (gradient / length).nan_to_num(0, 0, 0)
        self._mean[rows] = self._mean[rows].lerp(unit, 1 - _MOMENTUM)
        self._power[rows] = self._power[rows].lerp(unit**2, 1 - _MEMORY)
        mean = self._mean[rows] / (1 - _MOMENTUM ** (step + 1))
        power = self._power[rows] / (1 - _MEMORY ** (step + 1))
        self.patches[rows] = (self.patches[rows] + rate * mean / (power.sqrt() + 1e-8)).clamp(0, 1)


def _log_odds(logits: Tensor, targets: Tensor) -> Tensor:
    """These rise with the target's probability, and keep a gradient when that is near 1."""
    others = logits.scatter(1, targets[:, None], -torch.inf)
    return logits.gather(1, targets[:, None])[:, 0] - others.logsumexp(1)


def patch_each(
    search: Search, images: Tensor, targets: Tensor, draw: Callable[[], Tensor], place: Place
) -> Tensor:
    """Return a patch for each image: the first that passes, or else the last.

    Whether a hard class takes hold depends on the start, so those that stall `draw` a new one.
    """
    climber, rows, score = _Climber(draw()), torch.arange(len(images)), search.scorer.on(images)
    for step in range(search.steps):
        search.report(step)
        if (age := step % _STEPS_A_START) == 0 and step:
            climber = _Climber(climber.patches.index_copy(0, rows, draw()[rows]))
        shown = climber.shown(rows)
        with smoothing(_SHARP if age >= _STEPS_A_START - _SHARP_STEPS else 1):
            logits = score(shown, rows, *place)
        going = ~search.passes(logits.detach(), targets[rows])
        if not going.any():
            break
        (gradient,) = torch.autograd.grad(_log_odds(logits, targets[rows]).sum(), shown)
        rows = rows[going]
        climber.climb(rows, gradient[going], age, search.rate(age))
    return climber.shown(torch.arange(len(images))).detach()


def patch_for_all(
    search: Search,
    images: Tensor,
    target: int,
    start: Tensor,
    places: Sequence[Place],
    random: np.random.Generator,
) -> Tensor:
    """Return one patch, trained at each step on other images in another place."""
    climber, only, run = _Climber(start[None]), torch.arange(1), 0
    for step in range(search.steps):
        search.report(step)
        if step == 0 or (step % _STEPS_A_DRAW == 0 and len(images) > _IMAGES_A_DRAW):
            drawn = images[random.permutation(len(images))[:_IMAGES_A_DRAW]]
            score = search.scorer.on(drawn)
        rows = torch.from_numpy(random.permutation(len(drawn))[:_IMAGES_A_STEP])
        shown, targets = climber.shown(only), torch.full((len(rows),), target)
        place = places[int(random.integers(len(places)))]
        logits = score(shown.expand(len(rows), -1, -1, -1), rows, *place)
        run = run + len(rows) if search.passes(logits.detach(), targets).all() else 0
        if run >= _RUN_OF_PASSES:
            break
        # The log-probability gives most weight to the images that still resist.
        gain = torch.nn.functional.logsigmoid(_log_odds(logits, targets)).sum()
        climber.climb(only, torch.autograd.grad(gain, shown)[0], step, search.rate(step) / 2)
    return climber.shown(only).detach()[0]
