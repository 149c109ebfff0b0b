"""How much an image may change, in grey levels, and how a search keeps within that."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.stimuli.images import Images

_BISECTIONS = 10


@dataclass(frozen=True)
class Budget:
    """Allows the changes whose `norm`, "linf" or "l2", is at most `epsilon` grey levels.

    A `change` is a batch of images minus their originals, (n, channels, height, width).
    """

    norm: str
    epsilon: float

    def step(self, change: Tensor, direction: Tensor, share: float) -> Tensor:
        """Add the steepest step of length `share` × epsilon, and project back into the budget."""
        if self.norm == "linf":
            bound = math.floor(self.epsilon)
            return (change + share * bound * direction.sign()).clamp(-bound, bound)
        change = change + share * self.epsilon * direction / _length(direction).clamp_min(1e-30)
        return change * (self.epsilon / _length(change)).clamp_max(1)

    def rounded(self, change: Tensor) -> Tensor:
        """Round a change to whole grey levels, without leaving the budget."""
        if self.norm == "linf":
            return change.round()
        # Ordinary rounding, floor(|x| + 0.5), can make a change too long. In that case, find by
        # bisection the largest offset below 0.5 with which it still fits.
        low, high = torch.zeros_like(_length(change)), torch.full_like(_length(change), 0.5)
        size, limit = change.abs(), self.epsilon * (1 - 1e-6)
        if (_length((size + high).floor()) <= limit).all():
            return change.sign() * (size + high).floor()
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            fits = _length((size + middle).floor()) <= limit
            low, high = torch.where(fits, middle, low), torch.where(fits, high, middle)
        return change.sign() * (size + low).floor()

    def holds(self, image: Images, original: Images) -> bool:
        """Say whether a saved 8-bit image is within the budget of its original."""
        return change_norms(image, original)[self.norm] <= self.epsilon


def change_norms(image: Images, original: Images) -> dict[str, float]:
    """Return the "linf" and "l2" norms of the difference between two 8-bit images."""
    change = image.astype(float) - original
    return {"linf": float(np.abs(change).max()), "l2": float(np.sqrt((change**2).sum()))}


def _length(values: Tensor) -> Tensor:
    """Return each image's L2 norm, (n, 1, 1, 1). The sum is in float64, to be exact."""
    return values.square().sum((1, 2, 3), keepdim=True, dtype=torch.float64).sqrt().float()
