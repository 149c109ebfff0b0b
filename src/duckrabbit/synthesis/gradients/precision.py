"""Search in bfloat16 where the processor is fast at it, and decide in float32.

bfloat16 keeps about three significant digits. That is enough for the direction of a step, but not
for saying whether an image has passed. So an image that seems to pass is scored again by the model
itself, and its search goes on unless the model agrees.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU, has_native_bfloat16
from duckrabbit.synthesis.base.job import Job, is_large
from duckrabbit.synthesis.gradients.model_copy import (
    FLOAT32_TOLERANCE,
    changed_copy,
    with_channels_last,
)
from duckrabbit.synthesis.gradients.smooth_relu import smoothed
from duckrabbit.synthesis.methods.search import PassTest

# The largest error of a logit, as a share of the logits' range, at which bfloat16 is still used.
_BFLOAT16_TOLERANCE = 0.1


@dataclass(frozen=True)
class SearchModel:
    """The `original` model, and the `copy` of it from which a search takes its gradients."""

    original: Classifier
    copy: Classifier

    @property
    def in_bfloat16(self) -> bool:
        return isinstance(self.copy.network, _Bfloat16Network)

    @property
    def network(self) -> nn.Module:
        """The copy's own layers. If `in_bfloat16`, they must run under `bfloat16_autocast`."""
        network = self.copy.network
        return network.inner if isinstance(network, _Bfloat16Network) else network

    @property
    def tolerance(self) -> float:
        """By how much rounding may change the copy's logits, as a share of their range."""
        return _BFLOAT16_TOLERANCE if self.in_bfloat16 else FLOAT32_TOLERANCE

    def passed(self, test: PassTest, logits: Tensor, targets: Tensor, pixels: Tensor) -> Tensor:
        """Return which images pass `test` in full precision, given the copy's `logits` for them."""
        passed = test(logits.detach(), targets)
        if not self.in_bfloat16:
            return passed
        return confirmed(passed, lambda rows: test(self.original(pixels[rows]), targets[rows]))


def search_model(model: Classifier, job: Job[Any], *, smooth: bool) -> SearchModel:
    """Prepare a model for a search, in the precision that the job's `GradientSettings` ask for.

    With `smooth`, the copy gives the smoothed gradient.
    """
    copy = smoothed(model) if smooth else with_channels_last(model)
    if _wants_bfloat16(job, model):
        copy = changed_copy(
            copy, _to_bfloat16, "bfloat16", tolerance=_BFLOAT16_TOLERANCE, shape=job.shape
        )
    return SearchModel(model, copy)


def confirmed(passed: Tensor, recheck: Callable[[Tensor], Tensor]) -> Tensor:
    """Return the mask `passed`, (n,), without the images that fail a second test.

    `recheck` gets the indices of the images that passed, and returns its verdict on each.
    """
    rows = passed.nonzero()[:, 0]
    with torch.no_grad():
        return passed.index_put((rows,), recheck(rows)) if len(rows) else passed


def precision_column(models: Sequence[SearchModel]) -> dict[str, object]:
    """Return the manifest column that says in which precision an image was searched for.

    It belongs to each image because `auto` can differ between the workers of a cluster.
    """
    in_bfloat16 = any(model.in_bfloat16 for model in models)
    return {"search_precision": "bfloat16" if in_bfloat16 else "full"}


def bfloat16_autocast(enabled: bool = True) -> AbstractContextManager[Any]:
    """Run this thread's convolutions and matrix products on the CPU in bfloat16."""
    return torch.autocast("cpu", torch.bfloat16, enabled=enabled)


class _Bfloat16Network(nn.Module):
    """Runs the `inner` network in bfloat16, and returns its logits as float32."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, values: Tensor) -> Tensor:
        with bfloat16_autocast():
            logits: Tensor = self.inner(values)
        return logits.float()


def _wants_bfloat16(job: Job[Any], model: Classifier) -> bool:
    if job.settings.precision == "auto":
        # For small images, converting between the formats costs about as much as it saves.
        return job.device == CPU and is_large(model.shape) and has_native_bfloat16(CPU)
    if job.settings.precision == "bfloat16" and job.device != CPU:
        logging.getLogger("duckrabbit").warning(
            "Note: on a GPU, the model %s is searched in full precision.", model.name
        )
    return job.settings.precision == "bfloat16" and job.device == CPU


def _to_bfloat16(model: Classifier) -> None:
    for part in model.network.modules():
        if type(part) in (nn.Conv2d, nn.Linear):
            # Autocast would convert frozen weights again on every call.
            part.to(torch.bfloat16)
        elif isinstance(part, Classifier):
            # An ensemble must average its members' probabilities in float32.
            part.register_forward_hook(lambda _part, _inputs, logits: logits.float())
    model.network = _Bfloat16Network(model.network)
