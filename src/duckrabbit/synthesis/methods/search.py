"""Small helpers that several methods share: defaults by image size, progress, and a pass test."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from duckrabbit.synthesis.base.job import Job, S, is_large

PassTest = Callable[[Tensor, Tensor], Tensor]
"""From logits, (n, labels), and each image's target column, (n,), to whether each image passes."""

# A search must pass by this relative margin. The verifier scores an image in a batch of another
# size, which changes the last digits of the probabilities.
MARGIN = 0.001


def with_defaults(job: Job[S], small: Mapping[str, Any], large: Mapping[str, Any]) -> Job[S]:
    """Fill in the settings that are None, from the defaults for `small` or for `large` images."""
    defaults = large if is_large(job.shape) else small
    unset = {name: value for name, value in defaults.items() if getattr(job.settings, name) is None}
    return replace(job, settings=replace(job.settings, **unset))


def step_reporter(job: Job[Any], steps: int) -> Callable[[int], None]:
    """Return a function that reports a batch's step as progress, for large images only."""
    if is_large(job.shape):
        return lambda step: job.progress("steps in this batch", step, steps)
    return lambda step: None


def pass_test(threshold: float | None) -> PassTest:
    """Return the verifier's test, with a `MARGIN`: the target is on top and above `threshold`."""
    least = (threshold or 0.0) + MARGIN * (1 - (threshold or 0.0))

    def passes(logits: Tensor, targets: Tensor) -> Tensor:
        probs, columns = logits.double().softmax(1).topk(2)
        clearly_first = probs[:, 0] > (1 + MARGIN) * probs[:, 1]
        return (columns[:, 0] == targets) & clearly_first & (probs[:, 0] > least)

    return passes
