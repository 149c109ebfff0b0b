"""The one interface through which duckrabbit sees a model."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from duckrabbit.core.interrupt import raise_if_cancelled
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.device import ShrinkingBatch, full_precision
from duckrabbit.stimuli.convert import Framing

# Scoring this many values at once keeps a large network's activations small and in cache.
_VALUES_AT_ONCE = 8 * 3 * 224 * 224
_LUMA = (0.299, 0.587, 0.114)


class Classifier(nn.Module):
    """Takes pixels in [0, 1], (n, channels, height, width), and returns logits, (n, labels).

    It owns its labels, its input shape and its normalisation. An image of that shape is only
    normalised; one of another, made for another model, is resized whole. `framing` says how a
    photograph is cut when it enters a set. `source` is the MODEL text that loads the model
    again, or None for one that exists only in memory.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        labels: Labels | Iterable[object],
        shape: Sequence[int],
        *,
        name: str = "unnamed",
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        framing: Framing | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.labels = labels if isinstance(labels, Labels) else Labels.of(labels)
        self.shape = tuple(shape)
        self.name = name
        self.framing = framing or Framing()
        self.source: str | None = None
        self.batch = ShrinkingBatch(max(1, min(256, _VALUES_AT_ONCE // max(1, math.prod(shape)))))
        self.register_buffer("mean", torch.tensor(mean).reshape(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).reshape(-1, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        raise_if_cancelled()
        if pixels.shape[1:] != self.shape:
            pixels = resized(pixels, self.shape)
        logits: Tensor = self.network((pixels - self.mean) / self.std)
        return logits

    @torch.no_grad()
    def probabilities(self, images: NDArray[np.uint8]) -> NDArray[np.float64]:
        """Score 8-bit images, (n, height, width) or (n, height, width, 3), as (n, labels).

        Scores are stored and judged, so they are always computed in full precision.
        """
        with full_precision():
            parts = self.batch.map(lambda some: self(to_pixels(some)), images)
        return torch.cat(parts).double().softmax(1).numpy()


class Ensemble(nn.Module):
    """An ensemble: the log of its members' mean probability."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, pixels: Tensor) -> Tensor:
        return log_mean([member(pixels).log_softmax(1) for member in self.members])


def resized(pixels: Tensor, shape: Sequence[int]) -> Tensor:
    """Give a batch another (channels, height, width), differentiably and without cropping."""
    if pixels.shape[1] == 3 and shape[0] == 1:
        pixels = torch.einsum("nchw,c->nhw", pixels, pixels.new_tensor(_LUMA))[:, None]
    if pixels.shape[2:] != tuple(shape[1:]):
        pixels = nn.functional.interpolate(pixels, shape[1:], mode="bilinear", antialias=True)
    return pixels.expand(-1, shape[0], -1, -1)


def log_mean(log_values: Sequence[Tensor]) -> Tensor:
    """Return the log of the mean of values that are given as logs."""
    return torch.stack(list(log_values)).logsumexp(0) - math.log(len(log_values))


def to_pixels(images: NDArray[np.uint8]) -> Tensor:
    """Turn 8-bit images into the (n, channels, height, width) batch in [0, 1] that models take."""
    pixels = torch.tensor(images) / 255
    return pixels[:, None] if pixels.ndim == 3 else pixels.permute(0, 3, 1, 2)


def to_images(pixels: Tensor) -> NDArray[np.uint8]:
    """Round a batch of pixels to 8-bit images. The inverse of `to_pixels`."""
    images = (pixels.detach().clamp(0, 1) * 255).round().to(torch.uint8).permute(0, 2, 3, 1)
    return images.squeeze(3).numpy()
