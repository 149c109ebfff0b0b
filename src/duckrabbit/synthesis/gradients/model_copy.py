"""Change a copy of a model for a search, and leave the user's own model as it is."""

import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU, is_out_of_memory
from duckrabbit.synthesis.base.job import is_large

# By how much rounding in float32 may change a logit, as a share of the logits' range.
FLOAT32_TOLERANCE = 1e-3


def changed_copy(
    model: Classifier,
    change: Callable[[Classifier], object],
    description: str,
    *,
    tolerance: float | None = None,
    shape: Sequence[int] | None = None,
) -> Classifier:
    """Return a frozen copy on which `change` has been called. It shares the model's weights.

    With a `tolerance`, the copy is first tested on one random image of `shape`, by default the
    model's. It must give a gradient, and logits that differ from the model's by at most this
    share of their range. If anything fails, the model itself is returned, and the reason is
    logged with the `description` of the change.
    """
    try:
        frozen = {id(p): nn.Parameter(p.detach(), requires_grad=False) for p in model.parameters()}
        with torch.no_grad():  # TorchScript modules ignore `memo`, and clone their weights.
            copy = deepcopy(model, memo=frozen)
        change(copy)
        if tolerance is not None:
            _compare(copy, model, shape or model.shape, tolerance)
    except Exception as error:  # The user's code runs here, and can fail in any way.
        log_fallback(model, description, error)
        return model
    return copy


def with_channels_last(model: Classifier) -> Classifier:
    """Return a copy in the channels-last memory layout, where that is faster, or else the model.

    It is faster for convolutions of large images on a CPU. Published checkpoints are loaded in
    this layout already.
    """
    kernels = [weight for weight in model.parameters() if weight.ndim == 4]
    layout = torch.channels_last
    if not is_large(model.shape) or all(
        kernel.device != CPU or kernel.is_contiguous(memory_format=layout) for kernel in kernels
    ):
        return model
    convert = partial(Classifier.to, memory_format=layout)
    return changed_copy(model, convert, "the channels-last layout", tolerance=FLOAT32_TOLERANCE)


def log_fallback(model: Classifier, description: str, error: Exception) -> None:
    """Tell the user that a search goes on without a speed-up that their model does not allow.

    Running out of memory is raised instead. It says nothing about the model, and a resumed run
    might then decide differently.
    """
    if is_out_of_memory(error):
        raise error
    logging.getLogger("duckrabbit").warning(
        "Note: the search cannot use %s with the model %s (%s: %s). It goes on without, and may "
        "take longer.",
        description,
        model.name,
        type(error).__name__,
        str(error).strip().partition("\n")[0][:200],
    )


def require_same_logits(logits: Tensor, expected: Tensor, tolerance: float) -> None:
    """Raise `ValueError` if a logit is off by over `tolerance` × the range, taken as 1 or more."""
    spread = (expected.max() - expected.min()).clamp_min(1)
    if not (logits - expected).abs().max() <= tolerance * spread:
        raise ValueError("it gives other logits")


def _compare(copy: Classifier, model: Classifier, shape: Sequence[int], tolerance: float) -> None:
    """Raise `ValueError` unless the copy can stand in for the model in a search."""
    pixels = torch.rand(1, *shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = model(pixels)
    with torch.enable_grad():
        logits = copy(pixels.requires_grad_())
        (gradient,) = torch.autograd.grad(logits.max() - logits.min(), pixels)
    require_same_logits(logits, expected, tolerance)
    if not (gradient.isfinite().all() and gradient.any()):
        raise ValueError("it gives no usable gradient")
