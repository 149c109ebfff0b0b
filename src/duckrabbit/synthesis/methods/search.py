"""What the searches of evolve, jsma, patch and object share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

from PIL import Image
from torch import Tensor

from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.base.job import Job, S

# The verifier scores in another batch, which may differ in the last digits.
MARGIN = 0.001


def is_large(shape: Sequence[int]) -> bool:
    """Is this the size of photographs, rather than that of digits or thumbnails?"""
    return max(shape) > 64


def with_defaults(job: Job[S], small: Mapping[str, Any], large: Mapping[str, Any]) -> Job[S]:
    """Fill in the settings that were left at None, by the size of the images."""
    defaults = large if is_large(job.shape) else small
    unset = {name: value for name, value in defaults.items() if getattr(job.settings, name) is None}
    return replace(job, settings=replace(job.settings, **unset))


def step_reporter(job: Job[Any], steps: int) -> Callable[[int], None]:
    """Return what shows the steps within a batch, where a batch takes long enough to need it."""
    if is_large(job.shape):
        return lambda step: job.progress("steps in this batch", step, steps)
    return lambda step: None


def passing(threshold: float | None) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a test of logits and target columns that foretells the verifier's verdict."""
    bar = (threshold or 0.0) + MARGIN * (1 - (threshold or 0.0))

    def passes(logits: Tensor, targets: Tensor) -> Tensor:
        best, column = logits.double().softmax(1).topk(2)
        clear = best[:, 0] > (1 + MARGIN) * best[:, 1]
        return (column[:, 0] == targets) & clear & (best[:, 0] > bar)

    return passes


def png_bytes(image: Images) -> bytes:
    """Encode an image that goes with a stimulus, such as a patch by itself."""
    file = BytesIO()
    Image.fromarray(image).save(file, format="PNG")
    return file.getvalue()
