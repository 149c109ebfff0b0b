"""A convolution whose weights are laid out for oneDNN once.

torch lays them out anew on every call, forward and back, which for one image takes about as long
as the arithmetic of a ResNet's last stage.
"""

from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = tuple[int, ...]
# oneDNN fills vectors with channels, and so wastes most of each on the way back to the pixels.
_FEW_CHANNELS = 4
_LAYOUTS_KEPT = 2


def pack_convolutions(network: nn.Module) -> None:
    """Replace each plain convolution. This raises where torch lacks oneDNN."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if is_plain(child):
                setattr(parent, name, PackedConv(child))


def is_plain(layer: Any) -> bool:
    """Is this an ungrouped convolution whose padding is of zeros, and narrower than its kernel?"""
    return (
        type(layer) is nn.Conv2d
        and (layer.padding_mode, layer.groups, layer.dilation) == ("zeros", 1, (1, 1))
        and not isinstance(layer.padding, str)
        and all(p < k for p, k in zip(layer.padding, layer.kernel_size, strict=True))
    )


class PackedConv(nn.Module):
    """Gives the outputs of `layer`, and the gradients of its inputs."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.kernel_size, self.stride = layer.kernel_size, layer.stride
        self.padding, self.dilation = layer.padding, layer.dilation
        self._weight = layer.weight.detach()
        self.ahead = _Kernel(self._weight, layer.bias, self.stride)
        self._back = None
        if self.stride == (1, 1) or layer.in_channels <= _FEW_CHANNELS:
            self._back = _Kernel(_phases(self._weight, self.stride), None, (1, 1))

    def forward(self, values: Tensor, padding: Pair | None = None) -> Tensor:
        outputs: Tensor = _Convolve.apply(values, self, padding or self.padding)
        return outputs

    def back(self, gradient: Tensor, padding: Pair, size: Pair) -> Tensor:
        """Return the gradient of inputs of this (height, width)."""
        if self._back is None:
            sides = zip(size, padding, self.kernel_size, self.stride, strict=True)
            unread = [(n + 2 * p - k) % s for n, p, k, s in sides]
            return functional.conv_transpose2d(
                gradient, self._weight, None, self.stride, padding, unread
            )
        (height, width), (top, left) = self._back.size, padding
        if self.stride == (1, 1):
            return self._back(gradient, (height - 1 - top, width - 1 - left))
        phases = self._back(gradient, (height - 1, width - 1)).unflatten(1, (*self.stride, -1))
        whole = phases.permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
        below, beyond = size[0] + top - whole.shape[2], size[1] + left - whole.shape[3]
        return functional.pad(whole, (-left, beyond, -top, below))


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, layer: PackedConv, padding: Pair) -> Tensor:
        context.layer, context.geometry = layer, (padding, values.shape[2:])
        return layer.ahead(values, padding)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.layer.back(gradients[0], *context.geometry), None, None


class _Kernel:
    """The best layout depends on the shape of the input, so those of the last few are kept."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: Pair) -> None:
        self.size, self._bias, self._stride = weight.shape[2:], bias, stride
        reorder = torch.ops.mkldnn._reorder_convolution_weight
        self._packed = lru_cache(_LAYOUTS_KEPT)(partial(reorder, weight))

    def __call__(self, values: Tensor, padding: Pair) -> Tensor:
        geometry = padding, self._stride, (1, 1), 1
        values = values.contiguous(memory_format=torch.channels_last)
        outputs: Tensor = torch.ops.mkldnn._convolution_pointwise(
            values, self._packed(*geometry, values.shape), self._bias, *geometry, "none", (), ""
        )
        return outputs


def _phases(weight: Tensor, stride: Pair) -> Tensor:
    """Return the kernel of the way back, with an output for each input and place in a stride."""
    (height, width), (down, across) = weight.shape[2:], stride
    if stride != (1, 1):
        weight = functional.pad(weight, (0, -width % across, 0, -height % down))
    split: Tensor = weight.unflatten(3, (-1, across)).unflatten(2, (-1, down))
    return split.permute(3, 5, 1, 0, 2, 4).flatten(0, 2).flip(2, 3)
