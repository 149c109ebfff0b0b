"""Score a patched image by computing only the units whose receptive field touches the patch.

In a convolutional network, those units form a window of each feature map, which grows with depth.
All other units are the same as for the image without the patch, and are computed once.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from duckrabbit.core.interrupt import raise_if_cancelled
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU
from duckrabbit.synthesis.base.job import is_large
from duckrabbit.synthesis.gradients.model_copy import log_fallback, require_same_logits
from duckrabbit.synthesis.gradients.precision import SearchModel, bfloat16_autocast
from duckrabbit.synthesis.gradients.smooth_relu import SmoothReLU
from duckrabbit.synthesis.methods.patch.placement import paste

ScorePatches = Callable[[Tensor, Tensor, int, int], Tensor]
"""`score(patches, rows, top, left)` returns the logits of the images `rows`, with the patches."""

# Layers and operations whose output at one position depends only on the input at that position.
_POINTWISE = (SmoothReLU, nn.ReLU6, nn.GELU, nn.SiLU, nn.Identity, nn.Dropout, nn.BatchNorm2d)
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv)


class Box(NamedTuple):
    """A rectangle in a feature map. As in a slice, `bottom` and `right` lie just outside it."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class _Window:
    """The `values` within the `box` of one `node`'s output. Outside it, the patch has no effect."""

    values: Tensor
    box: Box
    node: fx.Node


class PatchScorer:
    """Computes a `SearchModel`'s logits for patched images, using windows where it can."""

    def __init__(self, model: SearchModel) -> None:
        self.model = model
        self._graph = _tested_graph(model) if _suits_windows(model) else None

    @property
    def uses_windows(self) -> bool:
        return self._graph is not None

    def for_images(self, images: Tensor) -> ScorePatches:
        """Return a function that scores any patches on this batch of images."""
        if self._graph is not None:
            return _WindowedNetwork(self.model, self._graph, images).logits
        copy = self.model.copy
        return lambda patches, rows, top, left: copy(paste(images[rows], patches, top, left))


def _suits_windows(model: SearchModel) -> bool:
    """Say whether this is a single convolutional network for large images, on a CPU.

    For small images and on a GPU, keeping track of windows costs more than it saves. Ensembles
    and label maps hold further classifiers, which the windows cannot enter.
    """
    layers = list(model.network.modules())
    return (
        is_large(model.copy.shape)
        and any(type(layer) is nn.Conv2d and layer.weight.device == CPU for layer in layers)
        and not any(isinstance(layer, Classifier) for layer in layers)
    )


@torch.no_grad()
def _tested_graph(model: SearchModel) -> fx.Graph | None:
    """Return the network's graph of operations, if its windows give the logits of a test image."""
    image = torch.rand(1, *model.copy.shape, generator=torch.Generator().manual_seed(0))
    patch = 1 - image[..., :9, :9].round()
    try:
        graph = _Tracer().trace(model.network)
        logits = _WindowedNetwork(model, graph, image).logits(patch, torch.arange(1), 0, 0)
        require_same_logits(logits, model.copy(paste(image, patch, 0, 0)), model.tolerance)
    except Exception as error:  # Tracing runs the user's code, which can fail in any way.
        log_fallback(model.original, "receptive-field windows", error)
        return None
    return graph


class _Tracer(fx.Tracer):
    """Records each `SmoothReLU` as one operation, as it does for torch's own layers."""

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, SmoothReLU) or super().is_leaf_module(m, module_qualified_name)


class _WindowedNetwork(fx.Interpreter):
    """Runs a network's graph on windows, up to an operation that needs the whole feature map.

    It first runs the unpatched `images` through the graph, and stores every node's output.
    """

    def __init__(self, model: SearchModel, graph: fx.Graph, images: Tensor) -> None:
        super().__init__(model.network, graph=graph)
        self._model = model
        self._unpatched: dict[fx.Node, Any] = {}
        self._rows: Tensor | None = None
        with torch.no_grad(), bfloat16_autocast(model.in_bfloat16):
            self.run(self._normalised(images))

    def logits(self, patches: Tensor, rows: Tensor, top: int, left: int) -> Tensor:
        raise_if_cancelled()
        self._rows, input_node = rows, next(iter(self.graph.nodes))
        box = Box(top, left, top + patches.shape[-2], left + patches.shape[-1])
        with bfloat16_autocast(self._model.in_bfloat16):
            logits: Tensor = self.run(_Window(self._normalised(patches), box, input_node))
        return logits.float()

    def run_node(self, n: fx.Node) -> Any:
        """Compute one operation. `fx.Interpreter.run` calls this for each node in turn."""
        if self._rows is None:
            self._unpatched[n] = super().run_node(n)
            return self._unpatched[n]
        arguments, keywords = self.fetch_args_kwargs_from_env(n)
        windows = [argument for argument in arguments if isinstance(argument, _Window)]
        if windows and not keywords:
            layer: Any = self.fetch_attr(str(n.target)) if n.op == "call_module" else None
            if type(layer) in _POINTWISE:
                return _Window(layer(windows[0].values), windows[0].box, n)
            if _has_sliding_kernel(layer):
                return self._slide(layer, windows[0], n)
            if n.target in _ARITHMETIC and all(map(_can_combine_with_window, arguments)):
                return self._combine(arguments, windows, n)
        arguments, keywords = fx.node.map_aggregate((arguments, keywords), self._whole_map)
        return getattr(self, n.op)(n.target, arguments, keywords)

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - self._model.copy.mean) / self._model.copy.std

    def _slide(self, layer: Any, window: _Window, node: fx.Node) -> _Window:
        """Compute those outputs of a convolution or a pooling whose kernel touches the window."""
        input_spans, output_spans = [], []
        for axis in (0, 1):
            kernel, stride, padding, dilation = (
                setting if isinstance(setting, int) else setting[axis]
                for setting in (layer.kernel_size, layer.stride, layer.padding, layer.dilation)
            )
            # Output i reads the inputs from i × stride − padding to `reach` beyond that.
            reach, start, stop = dilation * (kernel - 1), window.box[axis], window.box[2 + axis]
            first = max(0, -((reach - padding - start) // stride))
            last = min(self._unpatched[node].shape[2 + axis] - 1, (stop - 1 + padding) // stride)
            output_spans.append((first, last + 1))
            input_spans.append((first * stride - padding, last * stride - padding + reach + 1))
        inputs, outputs = (Box(y[0], x[0], y[1], x[1]) for y, x in (input_spans, output_spans))
        if isinstance(layer, nn.MaxPool2d):
            crop = self._crop(window, inputs, padding=-torch.inf)
            values = functional.max_pool2d(crop, layer.kernel_size, layer.stride, 0, layer.dilation)
        else:
            crop = self._crop(window, inputs)
            values = functional.conv2d(
                crop, layer.weight, layer.bias, layer.stride, 0, layer.dilation, layer.groups
            )
        return _Window(values, outputs, node)

    def _combine(self, arguments: Any, windows: list[_Window], node: fx.Node) -> _Window:
        """Do arithmetic, such as adding a skip connection, in the box that holds all windows."""
        tops, lefts, bottoms, rights = zip(*(window.box for window in windows), strict=True)
        box = Box(min(tops), min(lefts), max(bottoms), max(rights))
        operands = tuple(self._crop(a, box) if isinstance(a, _Window) else a for a in arguments)
        return _Window(self.call_function(node.target, operands, {}), box, node)

    def _whole_map(self, value: Any) -> Any:
        """Turn a window into the whole patched feature map. Anything else is returned as it is."""
        if not isinstance(value, _Window):
            return value
        return self._crop(value, Box(0, 0, *self._unpatched[value.node].shape[2:]))

    def _crop(self, window: _Window, box: Box, padding: float = 0.0) -> Tensor:
        """Return any box of a patched feature map, with `padding` beyond the map's edges."""
        if box == window.box:
            return window.values
        whole = self._unpatched[window.node]
        size = (len(window.values), whole.shape[1], box.bottom - box.top, box.right - box.left)
        crop = torch.empty(size, dtype=whole.dtype, memory_format=torch.channels_last)
        crop.fill_(padding)
        in_crop, in_whole = _overlap(box, Box(0, 0, *whole.shape[2:]))
        crop[in_crop] = whole[in_whole][self._rows]
        in_crop, in_window = _overlap(box, window.box)
        crop[in_crop] = window.values[in_window]
        return crop


def _has_sliding_kernel(layer: Any) -> bool:
    """Say whether this is a convolution or a max pooling of the kinds that `_slide` handles."""
    if type(layer) is nn.Conv2d:
        return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is nn.MaxPool2d and not layer.ceil_mode


def _can_combine_with_window(operand: Any) -> bool:
    """Say whether this is a window, a number, or one number for each channel."""
    if isinstance(operand, Tensor):
        return operand.ndim <= 3 and all(size == 1 for size in operand.shape[-2:])
    return isinstance(operand, _Window | int | float)


def _overlap(a: Box, b: Box) -> list[tuple[Any, slice, slice]]:
    """Return the common part of two boxes twice: as an index into `a`, and as one into `b`."""
    top, left = max(a.top, b.top), max(a.left, b.left)
    bottom, right = min(a.bottom, b.bottom), min(a.right, b.right)
    return [
        (..., slice(top - box.top, bottom - box.top), slice(left - box.left, right - box.left))
        for box in (a, b)
    ]
