"""Networks on a GPU that are called as if they were on the CPU.

Each call carries its tensors there and back, and gradients follow. So a method needs to know
nothing of devices, and only the networks, which are nearly all of its cost, must run on one.
"""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import CPU, choose_device, full_precision, mixed_precision
from duckrabbit.models.base.prior import Prior

# A smaller prior spends its time on launching kernels, and the casts would only add more.
_WEIGHTS_FOR_MIXED = 10_000_000
_PRIOR_CALLS = [name for name, value in vars(Prior).items() if callable(value) and name[0] != "_"]
# A GPU is kept busy only by a batch several times the size that suits a CPU's cache.
_LARGER_BATCH = 8
_CURE = "Pass --device cpu."
_ORIGINALS: WeakKeyDictionary[Classifier, Classifier] = WeakKeyDictionary()


def models_on_device(
    models: list[Classifier], asked: str, *, gradients: bool = False
) -> tuple[list[Classifier], torch.device]:
    """Return the models on the device asked for. `auto` takes the CPU if one fails elsewhere."""
    device = choose_device(asked)
    try:
        return [copy_to_device(model, device, gradients=gradients) for model in models], device
    except UserError as error:
        if asked != "auto":
            raise
        reason = str(error).removesuffix(_CURE)
        logging.getLogger("duckrabbit").warning("Warning: %sRunning on the CPU.", reason)
        return models, CPU


def copy_to_device(
    model: Classifier, device: torch.device, *, gradients: bool = False
) -> Classifier:
    """Return a copy that computes on `device`, once a trial shows that it answers as the model."""
    if device == CPU:
        return model
    trial = torch.rand(2, *model.shape, generator=torch.Generator().manual_seed(0))
    try:
        copy = deepcopy(model).to(device)
        copy.register_forward_pre_hook(lambda _, inputs: (inputs[0].to(device),))
        copy.register_forward_hook(lambda _, inputs, logits: logits.cpu())
        with full_precision(), torch.set_grad_enabled(gradients):
            logits = copy(trial.requires_grad_(gradients))
            if gradients:
                torch.autograd.grad(logits.sum(), trial)
            expected = model(trial).detach()
    except Exception as error:  # The user's code runs here, and can fail in any way.
        raise _fails(f"model {model.name}", device, error) from error
    if not (logits - expected).abs().max() <= 1e-3 * expected.abs().max().clamp_min(1):
        raise UserError(f"The model {model.name} gives other scores on {device}. {_CURE}")
    copy.batch.size *= _LARGER_BATCH
    _ORIGINALS[copy] = model
    return copy


def cpu_original(model: Classifier) -> Classifier:
    """Return the model on the CPU of which this one is the `placed` copy, or else itself."""
    return _ORIGINALS.get(model, model)


def move_prior(prior: Prior, device: torch.device) -> None:
    """Move a prior to `device`, where a large one computes in mixed precision.

    Classifiers never do, since a search stops as soon as their scores pass.
    """
    if device == CPU:
        return
    large = sum(weights.numel() for weights in prior.parameters()) >= _WEIGHTS_FOR_MIXED
    precision = partial(mixed_precision, device) if large else nullcontext
    try:
        prior.to(device)
    except RuntimeError as error:
        raise _fails(f"prior {prior.name}", device, error) from error
    for name in _PRIOR_CALLS:
        setattr(prior, name, _carried(getattr(prior, name), device, precision))


def _carried(
    call: Callable[..., Any],
    device: torch.device,
    precision: Callable[[], AbstractContextManager[Any]],
) -> Callable[..., Any]:
    """The result goes where the first tensor came from, so a prior's calls of itself stay put."""

    def carry(*arguments: Any) -> Any:
        with precision():
            result = call(*(a.to(device) if isinstance(a, Tensor) else a for a in arguments))
        if callable(result):
            return _carried(result, device, precision)
        homes = [a.device for a in arguments if isinstance(a, Tensor)]
        return result.float().to(homes[0]) if homes and isinstance(result, Tensor) else result

    return carry


def _fails(what: str, device: torch.device, error: Exception) -> UserError:
    reason = str(error).strip().partition("\n")[0][:200]
    return UserError(f"The {what} fails on {device} ({type(error).__name__}: {reason}). {_CURE}")
