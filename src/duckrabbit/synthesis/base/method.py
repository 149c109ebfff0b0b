"""What a method is: a class that proposes images. The verifier alone accepts them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal

from torch import Tensor

from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.stimulus_set import StimulusSet
from duckrabbit.synthesis.base.allocation import class_quotas
from duckrabbit.synthesis.base.criterion import Criterion
from duckrabbit.synthesis.base.job import Job, S
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.settings import Settings
from duckrabbit.synthesis.base.targets import Targets, resolve_classes


@dataclass(frozen=True)
class ProposedImage:
    """One image, (channels, height, width) in [0, 1], and further `columns` of its manifest row.

    One whose `variant` is `control` or `original` is scored and kept, but need not pass.
    """

    pixels: Tensor
    columns: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    """The answer to one attempt: `pictures` that stand or fall together, and count as one.

    If they stand, `files` are written to the set's `files/NAME`. A `fault` names why the method
    itself gave the attempt up; it then needs no pictures. Either way, each of the `records` joins
    the list of that name in set.json.
    """

    images: Sequence[ProposedImage] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    failure: str = ""
    records: Mapping[str, object] = field(default_factory=dict)


class Method(ABC, Generic[S]):
    """A method that aims each image at one class. Only `propose` must be written.

    `images` says whether it takes `--images`; where they are required, a digit model can do with
    MNIST's. Up to `spare_attempts` are made at once even if fewer are needed, for a method whose
    small batches take as long.

    Attempts come `in_shards` of at most `batch_size`. So `propose` runs on several threads at once,
    or on a worker that has built the method anew, and must neither rely on `plan` nor leave
    anything behind. A method that cannot work so does its work in `prepare`, and keeps its own
    checkpoints in `job.resume`.
    """

    needs_gradients: ClassVar[bool] = True
    images: ClassVar[Literal["never", "optional", "required"]] = "never"
    in_shards: ClassVar[bool] = True
    spare_attempts: int = 0
    takes_prior: ClassVar[bool] = False
    default_models: ClassVar[tuple[str, ...]] = ()

    def __init__(self, job: Job[S]) -> None:
        self.job, self.settings = job, job.settings
        self.patience = job.settings.patience or Settings.patience
        self.batch_size = job.settings.batch_size or (128 if max(job.shape) <= 64 else 16)

    @abstractmethod
    def propose(self, attempts: Sequence[Attempt]) -> Sequence[Proposal]:
        """Return one proposal for each attempt, in order, drawing only on the attempt's seed."""

    def prepare(self, wanted: Mapping[str, int]) -> None:
        """Do the work that is not `in_shards`, knowing how many stimuli each target is to get."""
        return

    def check(self, attempt: Attempt, saved: Images) -> str:
        """Name a fault of a proposal's pictures as read back from disk, (n, ...), if any."""
        return ""

    def info(self) -> dict[str, Any]:
        """Return further entries of set.json. With shards, a resumed run must have the same."""
        return {}

    @classmethod
    def audit(cls, stimuli: StimulusSet) -> list[str]:
        """Return, for `stimuli verify`, where a finished set breaks the method's own promises."""
        return []

    def criterion(self) -> Criterion:
        """Return what a saved image must score."""
        everyone = list(range(len(self.job.models)))
        threshold = self.settings.threshold or 0.0
        return Criterion(
            self.job.models, everyone, [], threshold, every_model=self.settings.every_model
        )

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        """Decide how many stimuli each target gets, and from which source images."""
        job = self.job
        classes = resolve_classes(targets, job.model)
        return class_quotas(classes, count, job.sources, self.patience, job.seed)

    def columns(self, attempt: Attempt) -> dict[str, object]:
        """Return what the manifest says of every picture of an attempt, unless the picture does."""
        name, sources = attempt.source, self.job.sources
        if name is None:
            return {"variant": "adversarial"}
        return {
            "variant": "adversarial",
            "source": name,
            "source_label": sources.label(name),
            "true_label": sources.true_label(name),
        }
