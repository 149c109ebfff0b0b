"""The smoothed gradient: ReLU layers keep their output, but get a sigmoid as their slope.

A ReLU passes gradient only through the units that are active for this very image. So the true
gradient says little about a class whose features are all inactive, and it changes with every small
change of the image. Letting nearly active units pass some gradient too gives roughly the mean
gradient over small changes of the image, which stays valid for longer steps.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.gradients.model_copy import changed_copy, with_channels_last

# The width of the sigmoid, in standard deviations of the layer's input. It is a context variable
# because several threads search on one model at once, each at its own step.
_WIDTH = ContextVar("width", default=0.15)


def smoothed(model: Classifier) -> Classifier:
    """Return a frozen copy with the same logits, whose `nn.ReLU` layers are `SmoothReLU`."""
    return changed_copy(with_channels_last(model), _smooth_relus, "the smoothed gradient")


@contextmanager
def smoothing(factor: float) -> Iterator[None]:
    """Multiply the sigmoid's width by `factor`, for the forward passes within this block.

    As the factor nears 0, the smoothed gradient becomes the true one.
    """
    token = _WIDTH.set(_WIDTH.get() * max(factor, 1e-6))
    try:
        yield
    finally:
        _WIDTH.reset(token)


class SmoothReLU(nn.ReLU):
    """A ReLU whose slope in the backward pass is sigmoid(input / width), instead of 0 or 1."""

    def forward(self, values: Tensor) -> Tensor:
        if not values.requires_grad or values.ndim < 2:
            return super().forward(values)
        output: Tensor = _ReLUWithSigmoidSlope.apply(values, self.inplace)
        return output


class _ReLUWithSigmoidSlope(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, inplace: bool) -> Tensor:
        scale = (1 / (_WIDTH.get() * _standard_deviation(values))).to(values.dtype)
        context.save_for_backward((values * scale).sigmoid_())
        if inplace:
            context.mark_dirty(values)
        return values.relu_() if inplace else values.relu()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (slope,) = context.saved_tensors
        return gradients[0] * slope, None


def _standard_deviation(values: Tensor) -> Tensor:
    """Return one for each image, (n, 1, ...), so that no image depends on others in its batch.

    A large feature map is sampled at every third row and column, which saves time. `Tensor.std`
    is several times slower than these two sums.
    """
    if values.ndim == 4 and min(values.shape[2:]) >= 28:
        values = values[:, :, ::3, ::3]
    values, axes = values.float(), tuple(range(1, values.ndim))
    variance = values.square().mean(axes, keepdim=True) - values.mean(axes, keepdim=True) ** 2
    return variance.clamp(min=1e-12).sqrt()


def _smooth_relus(model: Classifier) -> None:
    for layer in model.modules():
        if type(layer) is nn.ReLU:
            # A new layer in its place would lose the hooks through which aligned models read it.
            layer.__class__ = SmoothReLU
