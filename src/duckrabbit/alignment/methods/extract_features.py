"""Running the frozen networks over many images, once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duckrabbit.models.aligned.features import Senses, voices
from duckrabbit.models.aligned.hooks import Tap, choose_taps
from duckrabbit.models.aligned.model import Aligned
from duckrabbit.models.base.classifier import Classifier, to_pixels
from duckrabbit.models.base.device import ShrinkingBatch, full_precision
from duckrabbit.stimuli.images import Images

_LARGEST_HALF = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Seen:
    """What the senses made of n images. `activity` is the taps side by side, in half precision."""

    votes: Tensor
    activity: Tensor
    widths: list[int]

    @classmethod
    def joined(cls, parts: Sequence[dict[str, Any]]) -> "Seen":
        """Join the results of `Look`."""
        votes, activity = (np.concatenate([p[key] for p in parts]) for key in ("votes", "activity"))
        return cls(torch.from_numpy(votes), torch.from_numpy(activity), parts[0]["widths"])


def batch_for(images: Images) -> ShrinkingBatch:
    """Return a batch of some eight photographs' worth of pixels, which stays in a CPU's cache."""
    return ShrinkingBatch(max(1, min(256, 8 * 3 * 224 * 224 // images[0].size)))


def senses_of(base: Classifier, panel: Sequence[Classifier], labels: Sequence[str]) -> Senses:
    """An ensemble's members, and an aligned model's cues, already say what taps would."""
    opaque = isinstance(base, Aligned) or voices(base) > 1
    taps: list[Tap] = [] if opaque else choose_taps(base)
    return Senses(base, panel, labels, taps).eval()


@dataclass
class Look:
    """The work of one shard of images."""

    senses: Senses
    device: torch.device

    @cached_property
    def _placed(self) -> Senses:
        return self.senses.to(self.device)

    def __call__(self, images: Images, _seed: int = 0) -> dict[str, Any]:
        def look(some: Images) -> tuple[Tensor, Tensor, list[int]]:
            votes, activity = self._placed(to_pixels(some).to(self.device))
            joined = torch.cat(activity, 1).clamp(-_LARGEST_HALF, _LARGEST_HALF).half()
            return votes.cpu(), joined.cpu(), [each.shape[1] for each in activity]

        with torch.no_grad(), full_precision():
            votes, activity, widths = zip(*batch_for(images).map(look, images), strict=True)
        return {
            "votes": torch.cat(votes).numpy(),
            "activity": torch.cat(activity).numpy(),
            "widths": widths[0],
        }
