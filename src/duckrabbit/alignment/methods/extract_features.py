"""Running the frozen networks once over all the images. Every later step uses what they gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duckrabbit.models.aligned.features import FeatureExtractor, n_members
from duckrabbit.models.aligned.hooks import choose_layers
from duckrabbit.models.aligned.model import AlignedClassifier
from duckrabbit.models.base.classifier import Classifier, to_pixels
from duckrabbit.models.base.device import ShrinkingBatch, full_precision
from duckrabbit.stimuli.images import Images

_LARGEST_FLOAT16 = float(np.finfo(np.float16).max)
# The pixel values of eight photographs. A larger batch would not fit a CPU's cache.
_VALUES_PER_BATCH = 8 * 3 * 224 * 224


@dataclass(frozen=True)
class Activations:
    """The output of a `FeatureExtractor` for n images.

    Attributes:
        network_logits: (n, networks, classes).
        hidden: The hooked layers and the pixels, side by side, (n, sum of the widths). They are
            kept in half precision, to save memory.
        layer_widths: The number of columns that each of them takes.
    """

    network_logits: Tensor
    hidden: Tensor
    layer_widths: list[int]

    @classmethod
    def from_shards(cls, shards: Sequence[dict[str, Any]]) -> "Activations":
        """Join the results of `ExtractFeatures`."""
        network_logits, hidden = (
            torch.from_numpy(np.concatenate([shard[key] for shard in shards]))
            for key in ("network_logits", "hidden")
        )
        return cls(network_logits, hidden, shards[0]["layer_widths"])


def batch_for(images: Images) -> ShrinkingBatch:
    """Return a batch size that suits images of this size."""
    return ShrinkingBatch(max(1, min(256, _VALUES_PER_BATCH // images[0].size)))


def build_extractor(
    base: Classifier, panel: Sequence[Classifier], labels: Sequence[str]
) -> FeatureExtractor:
    """Return the feature extractor of a base model and a panel, with hooks in the base model.

    An ensemble or an aligned model gets no hooks. The logits of its members, or its own, already
    carry what its layers would add.
    """
    is_composite = isinstance(base, AlignedClassifier) or n_members(base) > 1
    return FeatureExtractor(base, panel, labels, [] if is_composite else choose_layers(base)).eval()


@dataclass
class ExtractFeatures:
    """The work of one shard: it takes images, and returns the fields of `Activations`."""

    extractor: FeatureExtractor
    device: torch.device

    @cached_property
    def _on_device(self) -> FeatureExtractor:
        # Not moved before it is needed, since this object may first be sent to a cluster's worker.
        return self.extractor.to(self.device)

    def __call__(self, images: Images, _seed: int = 0) -> dict[str, Any]:
        def extract(batch: Images) -> tuple[Tensor, Tensor, list[int]]:
            logits, layers = self._on_device(to_pixels(batch).to(self.device))
            hidden = torch.cat(layers, 1).clamp(-_LARGEST_FLOAT16, _LARGEST_FLOAT16).half()
            return logits.cpu(), hidden.cpu(), [layer.shape[1] for layer in layers]

        with torch.no_grad(), full_precision():
            logits, hidden, widths = zip(*batch_for(images).map(extract, images), strict=True)
        return {
            "network_logits": torch.cat(logits).numpy(),
            "hidden": torch.cat(hidden).numpy(),
            "layer_widths": widths[0],
        }
