"""The search of LaVAN: raise the target's log odds by changing only the pixels of the patch.

The paper takes plain gradient steps on the gap between two logits. This uses Adam, on the smoothed
gradient. Patches are (n, channels, side, side), in [0, 1].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.synthesis.gradients.smooth_relu import smoothing
from duckrabbit.synthesis.methods.patch.placement import Place, paste
from duckrabbit.synthesis.methods.patch.receptive_field import PatchScorer
from duckrabbit.synthesis.methods.search import PassTest

_ADAM_BETA1, _ADAM_BETA2 = 0.8, 0.95
# A patch that has not passed after this many steps starts again from new noise.
_STEPS_PER_START = 300
# The last steps before that use less smoothing, since the true gradient converges better.
_FINAL_STEPS, _FINAL_SMOOTHING = 30, 0.25
# A transferable patch trains on a pool of images, whose unpatched activations are computed once.
# Each step uses a few images of the pool, and every few steps a new pool is drawn.
_POOL_SIZE, _IMAGES_PER_STEP, _STEPS_PER_POOL = 8, 2, 10
# It is finished once it has passed on this many images in a row.
_PASSES_IN_A_ROW = 60


@dataclass(frozen=True)
class Search:
    """What `patch_per_image` and `transferable_patch` need. `report` gets each step's number."""

    scorer: PatchScorer
    steps: int
    step_size: float
    test: PassTest
    report: Callable[[int], None]

    def learning_rate(self, step: int) -> float:
        """Halve the rate every 150 steps, down to a tenth: first explore, and then refine."""
        return self.step_size * max(0.1, 0.5 ** (step / 150))


class _PatchAdam:
    """Adam on gradients of unit length, with the patches clipped to [0, 1].

    Unlike `torch.optim.Adam`, it can update some `rows` and leave finished patches alone.
    """

    def __init__(self, patches: Tensor) -> None:
        self.patches = patches.clone()
        self._mean, self._square = torch.zeros_like(patches), torch.zeros_like(patches)

    def rounded(self, rows: Tensor) -> Tensor:
        """Return patches in whole grey levels, as they would be saved, ready for a gradient."""
        return ((self.patches[rows] * 255).round() / 255).requires_grad_()

    def ascend(self, rows: Tensor, gradient: Tensor, step: int, rate: float) -> None:
        length = torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True)
        unit = (gradient / length).nan_to_num(0, 0, 0)
        self._mean[rows] = self._mean[rows].lerp(unit, 1 - _ADAM_BETA1)
        self._square[rows] = self._square[rows].lerp(unit**2, 1 - _ADAM_BETA2)
        mean = self._mean[rows] / (1 - _ADAM_BETA1 ** (step + 1))
        square = self._square[rows] / (1 - _ADAM_BETA2 ** (step + 1))
        self.patches[rows] = (self.patches[rows] + rate * mean / (square.sqrt() + 1e-8)).clamp(0, 1)


def patch_per_image(
    search: Search, images: Tensor, targets: Tensor, new_starts: Callable[[], Tensor], place: Place
) -> Tensor:
    """Return a patch for each image: the first that passes, or else the last one tried.

    Success with a hard class depends on the starting noise, so a search that stalls begins again.
    `new_starts` returns a starting patch for every image.
    """
    adam, rows = _PatchAdam(new_starts()), torch.arange(len(images))
    score = search.scorer.for_images(images)
    for step in range(search.steps):
        search.report(step)
        since_start = step % _STEPS_PER_START
        if step and not since_start:
            adam = _PatchAdam(adam.patches.index_copy(0, rows, new_starts()[rows]))
        patches = adam.rounded(rows)
        with smoothing(_FINAL_SMOOTHING if since_start >= _STEPS_PER_START - _FINAL_STEPS else 1):
            logits = score(patches, rows, *place)
        patched = paste(images[rows], patches.detach(), *place)
        active = ~search.scorer.model.passed(search.test, logits, targets[rows], patched)
        if not active.any():
            break
        (gradient,) = torch.autograd.grad(_log_odds(logits, targets[rows]).sum(), patches)
        rows = rows[active]
        adam.ascend(rows, gradient[active], since_start, search.learning_rate(since_start))
    return adam.rounded(torch.arange(len(images))).detach()


def transferable_patch(
    search: Search,
    images: Tensor,
    target: int,
    start: Tensor,
    places: Sequence[Place],
    random: np.random.Generator,
) -> Tensor:
    """Return one patch for all images. Each step trains it on random images, in a random place.

    Passes are not confirmed in full precision, since these images never become stimuli.
    """
    adam, only_row, passes = _PatchAdam(start[None]), torch.arange(1), 0
    for step in range(search.steps):
        search.report(step)
        if step == 0 or (step % _STEPS_PER_POOL == 0 and len(images) > _POOL_SIZE):
            pool = images[random.permutation(len(images))[:_POOL_SIZE]]
            score = search.scorer.for_images(pool)
        rows = torch.from_numpy(random.permutation(len(pool))[:_IMAGES_PER_STEP])
        patch, targets = adam.rounded(only_row), torch.full((len(rows),), target)
        place = places[int(random.integers(len(places)))]
        logits = score(patch.expand(len(rows), -1, -1, -1), rows, *place)
        passes = passes + len(rows) if search.test(logits.detach(), targets).all() else 0
        if passes >= _PASSES_IN_A_ROW:
            break
        # Unlike the log odds, the log probability gives most weight to the images that fail.
        log_probs = torch.nn.functional.logsigmoid(_log_odds(logits, targets))
        (gradient,) = torch.autograd.grad(log_probs.sum(), patch)
        adam.ascend(only_row, gradient, step, search.learning_rate(step) / 2)
    return adam.rounded(only_row).detach()[0]


def _log_odds(logits: Tensor, targets: Tensor) -> Tensor:
    """Return log(p / (1 − p)) of each target. Its gradient does not vanish as p nears 1."""
    others = logits.scatter(1, targets[:, None], -torch.inf)
    return logits.gather(1, targets[:, None])[:, 0] - others.logsumexp(1)
