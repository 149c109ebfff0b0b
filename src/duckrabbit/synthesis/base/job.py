"""What a method is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier, to_pixels
from duckrabbit.models.base.device import CPU
from duckrabbit.models.base.ensemble import as_ensemble
from duckrabbit.models.load import Model
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.base.settings import Settings
from duckrabbit.synthesis.base.source_images import SourceImages

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Job(Generic[S]):
    """One run: its loaded and frozen `models`, and the user's `sources`, which may be none.

    The models compute on `device`, but take and return tensors on the CPU. `resume` is a folder
    for the checkpoints of a method that is not cut into shards. It exists by the time that the
    method is asked to `prepare`.
    """

    settings: S
    models: Sequence[Classifier]
    sources: SourceImages
    prior: str | Path | None
    surrogate: Model | None
    seed: int
    resume: Path
    progress: Progress
    device: torch.device = CPU

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the set's images, (channels, height, width), from the prior or first model."""
        return self.sources.shape

    @cached_property
    def model(self) -> Classifier:
        """The one model, or the vote of several."""
        return as_ensemble(self.models)

    def target_columns(self, attempts: Sequence[Attempt]) -> Tensor:
        """Return where each attempt's target stands in the output of `model`, (n,)."""
        return torch.tensor([self.model.labels.ids.index(attempt.target) for attempt in attempts])

    def source_pixels(self, attempts: Sequence[Attempt]) -> Tensor:
        """Return each attempt's source image, (n, *shape) in [0, 1]."""
        return to_pixels(np.stack([self.sources[str(attempt.source)] for attempt in attempts]))
