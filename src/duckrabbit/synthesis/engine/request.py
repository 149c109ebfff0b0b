"""A run as it was asked for, from which this process or a cluster's worker builds the method."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.provenance import short_hash
from duckrabbit.models import load
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.device_wrapper import models_on_device
from duckrabbit.models.load import model_source
from duckrabbit.synthesis.base.cpu import torch_threads
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.settings import Settings
from duckrabbit.synthesis.engine.load_inputs import AUTO, load_inputs
from duckrabbit.synthesis.methods.registry import method_class


@dataclass(frozen=True)
class Request:
    """The arguments of `synthesize` on which a method's proposals depend."""

    method: str
    models: list[load.Model]
    labels: str | Path | LabelMap | None
    images: Path | None
    prior: str | Path | None
    surrogate: load.Model | None
    settings: Settings
    seed: int
    device: str
    threads: int

    def build(self, resume: Path = Path(), progress: Progress = silent) -> Method[Any]:
        """Load everything, and return the method with its networks on the device."""
        kind = method_class(self.method)
        settings, prior, surrogate, seed = self.settings, self.prior, self.surrogate, self.seed
        with torch_threads(threads=self.threads):
            loaded, sources = load_inputs(
                self.method, kind, self.models, self.labels, self.images, prior
            )
            models, device = models_on_device(loaded, self.device, gradients=kind.needs_gradients)
            job = Job(settings, models, sources, prior, surrogate, seed, resume, progress, device)
            return kind(job)

    def for_workers(self, method: Method[Any]) -> "Request":
        """Return the request with every file by its full path, and nothing by its weights."""
        surrogate, first = method.criterion().surrogate, method.job.models[0]
        prior = self.prior
        if prior not in (AUTO, None):
            prior = method.info()["prior"]["source"]
        return replace(
            self,
            models=[model_source(model) for model in method.job.models],
            labels=first.label_map if isinstance(first, GroupedClassifier) else None,
            images=self.images and self.images.resolve(),
            prior=prior,
            surrogate=None if surrogate is None else model_source(surrogate),
            settings=self.settings.with_full_paths(),
        )

    def inputs(self, method: Method[Any]) -> dict[str, Any]:
        """Return what the method was built from, as any machine that has the same would see it."""
        names = list(method.job.sources)
        sizes = [(self.images / name).stat().st_size for name in names] if self.images else []
        found = {
            "models": [load.fingerprint(model) for model in method.job.models],
            "images": short_hash([names, sizes]),
        }
        if method.in_shards:
            found |= method.info() | {"surrogate": method.criterion().stored()["surrogate"]}
        return {key: _unnamed(value) for key, value in found.items()}


def _unnamed(value: Any) -> Any:
    """A network is the same wherever it is kept."""
    if isinstance(value, dict) and "weights_sha256" in value:
        return {key: each for key, each in value.items() if key not in ("name", "source")}
    return value
