"""What a way of aligning is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.data.dataset import Material
from duckrabbit.alignment.data.split import TEST, TRAIN, VALIDATION
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.images import Images


@dataclass(frozen=True, eq=False)
class Job:
    """`folder` keeps the finished shards. `effort` scales the length of any training."""

    material: Material
    panel: Sequence[Classifier]
    folder: Path
    seed: int
    effort: float
    device: torch.device
    cluster: Scheduler | None
    progress: Progress

    @property
    def known(self) -> Choices:
        """The answers that a method may learn from."""
        return self.material.choices[self.material.within(TRAIN, VALIDATION)]

    @property
    def probes(self) -> Images:
        """The test images, followed by those of the original task."""
        material = self.material
        tested = material.images[(material.part == TEST).numpy()]
        original = material.original
        return np.concatenate([tested, original.test.images]) if original else tested


@dataclass(frozen=True, eq=False)
class Fitted:
    """A network, and its log probability of each class for the job's `probes`."""

    network: nn.Module
    log_chances: Tensor


class Method(ABC):
    """One recipe from BaseNet to GroupNet to IndivNet. `details` go into results.json."""

    uses_panel: ClassVar[bool] = False

    def __init__(self, job: Job) -> None:
        self.job = job
        self.details: dict[str, Any] = {}

    @abstractmethod
    def group(self) -> tuple[Tensor, Fitted]:
        """Return the base model's logits for the probes, and the group's model."""

    @abstractmethod
    def people(self, group: Fitted, people: Sequence[int]) -> Iterator[Fitted]:
        """Yield each of these people's models."""

    @abstractmethod
    def stand_in(self, group: Fitted) -> Fitted:
        """Return the group's model, in the form of a person's."""
