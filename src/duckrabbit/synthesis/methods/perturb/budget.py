"""The set of allowed changes, in grey levels."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.stimuli.images import Images

_BISECTIONS = 10


@dataclass(frozen=True)
class Budget:
    """Changes whose `norm`, linf or l2, is at most `epsilon`."""

    norm: str
    epsilon: float

    def step(self, change: Tensor, direction: Tensor, share: float) -> Tensor:
        """Take the steepest step of `share` times the budget, and project it back."""
        if self.norm == "linf":
            bound = math.floor(self.epsilon)
            return (change + share * bound * direction.sign()).clamp(-bound, bound)
        change = change + share * self.epsilon * direction / _length(direction).clamp_min(1e-30)
        return change * (self.epsilon / _length(change)).clamp_max(1)

    def rounded(self, change: Tensor) -> Tensor:
        """Round a change to whole levels that still keep to the budget."""
        if self.norm == "linf":
            return change.round()
        # Rounding can lengthen a change, so find how far from zero a value must be to round up.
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
        """Say whether a saved image keeps to the budget."""
        return sizes(image, original)[self.norm] <= self.epsilon


def sizes(image: Images, original: Images) -> dict[str, float]:
    """Return both norms of the difference between two 8-bit images."""
    change = image.astype(float) - original
    return {"linf": float(np.abs(change).max()), "l2": float(np.sqrt((change**2).sum()))}


def _length(values: Tensor) -> Tensor:
    return values.square().sum((1, 2, 3), keepdim=True, dtype=torch.float64).sqrt().float()
