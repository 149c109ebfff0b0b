"""What surrounds the training of one model: its seed, its checkpoints and its record."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from duckrabbit.core.parallel.resume import resumable
from duckrabbit.core.provenance import library_versions
from duckrabbit.core.seeds import derive_seed
from duckrabbit.models.training.optim import flushed_denormals, seeded


@dataclass(frozen=True)
class Run:
    """A training run in progress. `resumed` says whether it had been stopped before."""

    checkpoints: Path
    resumed: bool
    started: float

    def facts(self, device: torch.device) -> dict[str, Any]:
        """Return what a model's card says of the run. The time of a resumed one is not known."""
        return {
            "seconds": None if self.resumed else round(time.monotonic() - self.started),
            "device": device.type,
            "threads": torch.get_num_threads(),
            "versions": library_versions("torch"),
        }


@contextmanager
def training_run(
    out: Path, about: Mapping[str, Any], seed: int, purpose: str, resume: str | Path | None = None
) -> Iterator[Run]:
    """Seed torch, and hold `OUT.resume` for the run whose result `about` and `seed` decide."""
    folder = Path(resume or f"{out.resolve()}.resume")
    with (
        resumable(folder, {"training": purpose, "seed": seed, **about}),
        seeded(derive_seed(seed, "train", purpose)),
        flushed_denormals(),
    ):
        yield Run(folder, any(folder.glob("*.safetensors")), time.monotonic())


def digest(*arrays: NDArray[Any]) -> str:
    """Return a SHA-256 of training data, by which a resumed run knows that it has not changed."""
    found = hashlib.sha256()
    for array in arrays:
        found.update(str(array.shape).encode())
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()
