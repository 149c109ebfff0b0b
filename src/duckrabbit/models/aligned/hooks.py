"""Reading the activity inside any network."""

import math
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.models.base.classifier import Classifier

_STAGES, _MOST_VALUES = 2, 8192
# Hooks belong to a network, which several threads may be running at once.
_HEARD: ContextVar[dict[tuple[int, int], Tensor] | None] = ContextVar("heard", default=None)


@dataclass(frozen=True)
class Tap:
    """The output of a `module`, averaged over a square `grid`; with a grid of 0, its input."""

    module: str
    grid: int

    def __call__(self, module: nn.Module, inputs: Any, output: Any) -> None:
        heard, key = _HEARD.get(), (id(module), self.grid)
        if heard is not None and key not in heard:
            # A copy, since a later layer may change the original in place.
            values = _pooled(_as_map(output).clone(), self.grid) if self.grid else inputs[0]
            heard[key] = values.flatten(1).float()


class Tapped(nn.Module):
    """Returns a classifier's logits, and the flat activity at each of the `taps`."""

    def __init__(self, model: Classifier, taps: Sequence[Tap]) -> None:
        super().__init__()
        self.model, self.taps = model, tuple(taps)
        for tap in taps:
            model.get_submodule(tap.module).register_forward_hook(tap)

    def forward(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        heard: dict[tuple[int, int], Tensor] = {}
        before = _HEARD.set(heard)
        try:
            logits = self.model(pixels)
        finally:
            _HEARD.reset(before)
        return logits, [heard[id(self.model.get_submodule(t.module)), t.grid] for t in self.taps]


@torch.no_grad()
def choose_taps(model: Classifier) -> list[Tap]:
    """Tap what the last linear layer reads, and the last two stages that still have a layout.

    The last layer has thrown away where things are, and with it much of their shape. A network
    that hides its layers, as a scripted one does, has no taps.
    """
    calls: list[tuple[str, nn.Module, Any, Any]] = []
    hooks = [
        module.register_forward_hook(lambda *call, name=name: calls.append((name, *call)))
        for name, module in model.named_modules()
        if name and not isinstance(module, torch.jit.ScriptModule)
    ]
    try:
        model(model_input := torch.rand(3, *model.shape, generator=torch.Generator()))
    finally:
        for hook in hooks:
            hook.remove()
    times = Counter(name for name, *_ in calls)
    last: list[Tap] = []
    stages: dict[int, Tap] = {}
    for name, module, inputs, output in calls:
        if times[name] > 1 or not isinstance(output, Tensor) or len(output) != len(model_input):
            continue
        if isinstance(module, nn.Linear) and output.ndim == 2 and inputs:
            last = [Tap(name, 0)]
        elif output.ndim in (3, 4) and _is_a_map(size := _as_map(output).shape[1:], model.shape):
            side, room = min(size[1:]), math.isqrt(_MOST_VALUES // size[0])
            stages.pop(side, None)
            stages[side] = Tap(name, max(1, min(side, room, 7)))
    return [*last, *list(stages.values())[-_STAGES:]]


def coarse(pixels: Tensor) -> Tensor:
    """Return the image itself as flat activity, at 14 × 14."""
    return _pooled(pixels, min(14, *pixels.shape[2:])).flatten(1)


def _pooled(maps: Tensor, grid: int) -> Tensor:
    # Whole windows with an overlap, since Apple's GPUs cannot pool adaptively to any size.
    strides = [side // grid for side in maps.shape[2:]]
    windows = [side - (grid - 1) * n for side, n in zip(maps.shape[2:], strides, strict=True)]
    return functional.avg_pool2d(maps, windows, strides)


def _is_a_map(size: Sequence[int], image: Sequence[int]) -> bool:
    """Say whether (channels, height, width) has a layout, and in the image's proportions."""
    return min(size[1:]) > 1 and abs(size[2] - size[1] * image[2] / image[1]) <= 1


def _as_map(output: Tensor) -> Tensor:
    """Return (n, channels, height, width), also of channels-last maps and of tokens."""
    if output.ndim == 4:
        channels_last = output.shape[1] == output.shape[2] != output.shape[3]
        return output.permute(0, 3, 1, 2) if channels_last else output
    # A transformer's class tokens come first, and are left out.
    side = math.isqrt(output.shape[1])
    return output[:, -(side**2) :].transpose(1, 2).reshape(len(output), -1, side, side)
