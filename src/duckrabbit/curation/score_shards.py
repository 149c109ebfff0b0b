"""Score batches of images as resumable shards, on this machine or on a Dask cluster.

The images are sent with each shard, so a worker needs access to the models but not to the set.
"""

import threading
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.pools import Work
from duckrabbit.core.parallel.shards import Shards
from duckrabbit.models import load
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.device_wrapper import models_on_device
from duckrabbit.models.load import model_source
from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.base.cpu import shards_at_once, torch_threads


def score_in_shards(
    shards: Iterable[tuple[str, Images]],
    models: list[Classifier],
    folder: Path,
    device: str,
    cluster: Scheduler | None,
) -> Generator[list[NDArray[np.float64]], None, None]:
    """Yield, for each named batch of images, every model's probabilities, (images, labels).

    The results are kept in `folder`, and a batch whose result is there is not scored again.
    """
    work: Work
    if cluster is None:
        on_device, local_device = models_on_device(models, device)
        work = partial(_score, on_device)
    else:
        work, local_device = _WorkerScorer(list(map(_ModelReference.of, models)), device), CPU
    at_once = shards_at_once(local_device, models[0].shape)
    with torch_threads(), Shards(work, folder, cluster=cluster, threads=at_once) as runner:
        yield from runner.map(shards)


def _score(models: Sequence[Classifier], images: Images, _seed: int) -> list[NDArray[np.float64]]:
    with torch_threads():
        return [model.probabilities(images) for model in models]


@dataclass(frozen=True)
class _ModelReference:
    """What a worker needs to load a model, and to check that it has the same weights."""

    source: str
    labels: LabelMap | None
    fingerprint: dict[str, Any]

    @classmethod
    def of(cls, model: Classifier) -> "_ModelReference":
        labels = model.label_map if isinstance(model, GroupedClassifier) else None
        return cls(model_source(model), labels, load.fingerprint(model))

    def load(self) -> Classifier:
        model = load.load_model(self.source, shape=self.fingerprint["shape"], labels=self.labels)
        if load.fingerprint(model) != self.fingerprint:
            raise UserError(f"{self.source} has other weights. Give every machine the same.")
        return model


class _WorkerScorer:
    """Scores shards on a cluster's worker, which loads the models for its first shard."""

    # On the class, since an instance is pickled and a lock cannot be.
    _lock = threading.Lock()

    def __init__(self, references: list[_ModelReference], device: str) -> None:
        self._references, self._device = references, device
        self._models: list[Classifier] = []

    def __call__(self, images: Images, seed: int) -> list[NDArray[np.float64]]:
        with self._lock:
            if not self._models:
                try:
                    loaded = [reference.load() for reference in self._references]
                    self._models, _ = models_on_device(loaded, self._device)
                except UserError as error:
                    raise UserError(f"On a worker of the cluster: {error}") from None
        return _score(self._models, images, seed)
