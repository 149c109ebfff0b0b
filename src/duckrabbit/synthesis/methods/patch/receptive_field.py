"""Score a patched image by recomputing only what the patch can reach.

In a convolutional network a patch changes a window of each layer, which grows with depth. All
else equals the activations of the image without the patch, and is computed once.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.gradients.packed import PackedConv
from duckrabbit.synthesis.gradients.smooth_relu import SmoothReLU, smoothed
from duckrabbit.synthesis.methods.search import is_large

Patched = Callable[[Tensor, Tensor, int, int], Tensor]
"""Takes patches, the rows of the images that they go on, their top and left; returns logits."""

_POINTWISE = (SmoothReLU, nn.ReLU6, nn.GELU, nn.SiLU, nn.Identity, nn.Dropout, nn.BatchNorm2d)
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv)


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class _Window:
    """The part of one node's output that differs from its stored, unpatched output."""

    values: Tensor
    box: Box
    node: fx.Node


def paste(images: Tensor, patches: Tensor, top: int, left: int) -> Tensor:
    """Return copies of the images with the patches on them."""
    patched = images.clone()
    patched[..., top : top + patches.shape[-2], left : left + patches.shape[-1]] = patches
    return patched


class PatchScorer:
    """Gives a model's logits for patched images, and the gradients of the `smoothed` model.

    It is `windowed` only if a trial shows that windows give the logits of the whole image.
    """

    def __init__(self, model: Classifier) -> None:
        self._model = smoothed(model)
        # On small images, the book-keeping costs more than it saves.
        self.windowed = is_large(model.shape) and _windows_are_exact(self._model)

    def on(self, images: Tensor) -> Patched:
        """Prepare to score many patches on one batch of images."""
        if self.windowed:
            return _Windowed(self._model, images).logits
        return lambda patches, rows, top, left: self._model(paste(images[rows], patches, top, left))


@torch.no_grad()
def _windows_are_exact(model: Classifier) -> bool:
    if not isinstance(model.network, fx.GraphModule):
        return False
    image = torch.rand(1, *model.shape, generator=torch.Generator().manual_seed(0))
    patch = 1 - image[..., :9, :9].round()
    try:
        windowed = _Windowed(model, image).logits(patch, torch.arange(1), 0, 0)
    except (AttributeError, IndexError, RuntimeError, TypeError):
        return False
    return torch.allclose(windowed, model(paste(image, patch, 0, 0)), atol=1e-3)


class _Windowed(fx.Interpreter):
    """Runs a traced network on windows, until it meets an operation that needs everything."""

    def __init__(self, model: Classifier, images: Tensor) -> None:
        super().__init__(model.network)
        self._mean, self._std = model.mean, model.std
        self._whole: dict[fx.Node, Any] = {}
        self._rows: Tensor | None = None
        with torch.no_grad():
            self.run(self._normalised(images).contiguous(memory_format=torch.channels_last))

    def logits(self, patches: Tensor, rows: Tensor, top: int, left: int) -> Tensor:
        self._rows, first = rows, next(iter(self.graph.nodes))
        box = Box(top, left, top + patches.shape[-2], left + patches.shape[-1])
        logits: Tensor = self.run(_Window(self._normalised(patches), box, first))
        return logits

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - self._mean) / self._std

    def run_node(self, n: fx.Node) -> Any:
        if self._rows is None:
            self._whole[n] = super().run_node(n)
            return self._whole[n]
        arguments, keywords = self.fetch_args_kwargs_from_env(n)
        windows = [a for a in arguments if isinstance(a, _Window)]
        if windows and not keywords:
            layer = self.fetch_attr(str(n.target)) if n.op == "call_module" else None
            if type(layer) in _POINTWISE:
                assert layer is not None
                return _Window(layer(windows[0].values), windows[0].box, n)
            if _slides(layer):
                return self._slide(layer, windows[0], n)
            if n.target in _ARITHMETIC and all(map(_same_everywhere, arguments)):
                return self._combine(arguments, windows, n)
        arguments, keywords = fx.node.map_aggregate((arguments, keywords), self._in_full)
        return getattr(self, n.op)(n.target, arguments, keywords)

    def _slide(self, layer: Any, window: _Window, node: fx.Node) -> _Window:
        """Apply a convolution or a pooling to the outputs whose kernel touches the window."""
        written, read = [], []
        for axis in (0, 1):
            kernel, stride, padding, dilation = (
                setting if isinstance(setting, int) else setting[axis]
                for setting in (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
            )
            reach = dilation * (kernel - 1)
            first = max(0, -((reach - padding - window.box[axis]) // stride))
            last = min(
                self._whole[node].shape[2 + axis] - 1,
                (window.box[2 + axis] - 1 + padding) // stride,
            )
            written.append((first, last + 1))
            read.append((first * stride - padding, last * stride - padding + reach + 1))
        source, target = (Box(y[0], x[0], y[1], x[1]) for y, x in (read, written))
        if isinstance(layer, nn.MaxPool2d):
            crop = self._crop(window, source, outside=-torch.inf)
            values = functional.max_pool2d(crop, layer.kernel_size, layer.stride, 0, layer.dilation)
        elif isinstance(layer, PackedConv):
            values = layer(self._crop(window, source), (0, 0))
        else:
            crop = self._crop(window, source)
            values = functional.conv2d(
                crop, layer.weight, layer.bias, layer.stride, 0, layer.dilation, layer.groups
            )
        return _Window(values, target, node)

    def _combine(self, arguments: Any, windows: list[_Window], node: fx.Node) -> _Window:
        tops, lefts, bottoms, rights = zip(*(window.box for window in windows), strict=True)
        box = Box(min(tops), min(lefts), max(bottoms), max(rights))
        operands = tuple(self._crop(a, box) if isinstance(a, _Window) else a for a in arguments)
        return _Window(self.call_function(node.target, operands, {}), box, node)

    def _in_full(self, value: Any) -> Any:
        if not isinstance(value, _Window):
            return value
        return self._crop(value, Box(0, 0, *self._whole[value.node].shape[2:]))

    def _crop(self, window: _Window, box: Box, outside: float = 0.0) -> Tensor:
        """Return any box of a patched activation; beyond its edges lies `outside`."""
        if box == window.box:
            return window.values
        whole = self._whole[window.node]
        size = (len(window.values), whole.shape[1], box.bottom - box.top, box.right - box.left)
        crop = torch.empty(size, memory_format=torch.channels_last).fill_(outside)
        into, taken = _overlap(box, Box(0, 0, *whole.shape[2:]))
        crop[into] = whole[taken][self._rows]
        into, taken = _overlap(box, window.box)
        crop[into] = window.values[taken]
        return crop


def _slides(layer: Any) -> bool:
    if type(layer) is nn.Conv2d:
        return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is PackedConv or (type(layer) is nn.MaxPool2d and not layer.ceil_mode)


def _same_everywhere(operand: Any) -> bool:
    """Is this a window, a number, or one number a channel?"""
    if isinstance(operand, Tensor):
        return operand.ndim <= 3 and all(size == 1 for size in operand.shape[-2:])
    return isinstance(operand, _Window | int | float)


def _overlap(a: Box, b: Box) -> list[tuple[Any, slice, slice]]:
    """Return the indices of the common part of two boxes, within each."""
    top, left = max(a.top, b.top), max(a.left, b.left)
    bottom, right = min(a.bottom, b.bottom), min(a.right, b.right)
    return [
        (..., slice(top - box.top, bottom - box.top), slice(left - box.left, right - box.left))
        for box in (a, b)
    ]
