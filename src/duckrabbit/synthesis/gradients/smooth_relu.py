"""A copy of a model that gives the same logits, and gradients that see further.

A ReLU passes gradient only through the units that are on now, so the true gradient is blind to a
class none of whose features is active, and changes with every shift of a pixel. Counting nearly
active units too gives about the gradient's mean over small changes of the image.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.gradients.packed import pack_convolutions
from duckrabbit.synthesis.gradients.rewrite import rewritten, trace
from duckrabbit.synthesis.methods.search import is_large

# The width of the smoothed step, in standard deviations of the layer's input.
_WIDTH = ContextVar("width", default=0.15)


@contextmanager
def smoothing(factor: float) -> Iterator[None]:
    """Scale the width for the passes begun in this block. Toward 0, the true gradient returns."""
    before = _WIDTH.set(_WIDTH.get() * max(factor, 1e-6))
    try:
        yield
    finally:
        _WIDTH.reset(before)


class _SmoothStep(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        axes = tuple(range(1, values.ndim))
        # By image, so that none depends on the others in its batch.
        mean, size = values.mean(axes, keepdim=True), values[0].numel()
        power = torch.linalg.vector_norm(values, dim=axes, keepdim=True) ** 2 / size
        width = _WIDTH.get() * (power - mean**2).clamp(min=1e-12).sqrt()
        context.save_for_backward((values / width).sigmoid_())
        return values.relu()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        slope: Tensor = context.saved_tensors[0]
        return gradients[0] * slope


class SmoothReLU(nn.Module):
    """A ReLU on the way forward, whose slope on the way back is a sigmoid instead of a step."""

    def forward(self, values: Tensor) -> Tensor:
        rectified: Tensor = _SmoothStep.apply(values) if values.requires_grad else values.relu()
        return rectified


def smoothed(model: Classifier) -> Classifier:
    """Return the smoothed copy, or the model itself if no faithful copy can be made.

    Where the network can be traced, the copy holds it as a graph.
    """
    packed = [[trace, _smooth, pack_convolutions]] if is_large(model.shape) else []
    return rewritten(model, *packed, [trace, _smooth], [_smooth])


def _smooth(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.ReLU:
                setattr(parent, name, SmoothReLU())
