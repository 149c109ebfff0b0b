"""Try a model on dummy images before any work depends on it."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import Classifier

_BATCH = 3


@torch.no_grad()
def logits_on_dummy(model: nn.Module, shape: Sequence[int], name: str, n: int = _BATCH) -> Tensor:
    """Return the model's output for the first `n` dummy images, which must be one row each."""
    try:
        logits = model(_dummies(shape)[:n])
    except Exception as error:
        raise UserError(
            f"The model {name} fails on {n} images of shape {tuple(shape)} "
            f"({type(error).__name__}: {error}). It must take (n, channels, height, width)."
        ) from error
    if not isinstance(logits, Tensor) or logits.ndim != 2 or len(logits) != n:
        got = (
            f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
        )
        raise UserError(
            f"The model {name} returned {got} for {n} images. "
            "It must return one tensor of logits, (images, classes)."
        )
    return logits


def switch_to_evaluation(model: nn.Module, name: str) -> None:
    """Freeze a model that was made for us, and say so if that changes its answers."""
    if any(p.training and isinstance(p, _BatchNorm | _DropoutNd) for p in model.modules()):
        logging.getLogger("duckrabbit").warning(
            "Warning: the model %s is in training mode, so .eval() has been called on it.", name
        )
    model.eval().requires_grad_(False)


def require_evaluation(model: nn.Module, name: str) -> None:
    """Refuse a caller's own model in training mode, before a call changes its statistics."""
    if any(part.training for part in model.modules()):
        raise UserError(f"The model {name} is in training mode. Call .eval() on it first.")


def try_classifier(model: Classifier) -> None:
    """Refuse a classifier whose scores would be wrong."""
    name = model.name
    require_evaluation(model.network, name)
    if model.shape[0] not in (1, 3) or len(model.shape) != 3:
        raise UserError(
            f"The model {name} states the input shape {model.shape}. "
            "Give (channels, height, width), with 1 channel or 3."
        )
    logits = logits_on_dummy(model, model.shape, name).float()
    if logits.shape[1] != len(model.labels):
        raise UserError(
            f"The model {name} has {len(model.labels)} labels but {logits.shape[1]} "
            "outputs. Give one label for each output."
        )
    if logits.shape[1] < 2:
        raise UserError(f"The model {name} has one output. Return a logit for each of two classes.")
    if not logits.isfinite().all():
        raise UserError(f"The model {name} returns NaN or infinity. Check its weights.")
    if (logits >= 0).all() and torch.allclose(logits.sum(1), torch.ones(_BATCH), atol=1e-4):
        raise UserError(
            f"The model {name} returns probabilities, so softmax would be applied twice. "
            "Remove its last softmax, so that it returns logits."
        )
    alone = logits_on_dummy(model, model.shape, name, 1).float()
    if (alone[0] - logits[0]).abs().max() > 1e-3 * logits.abs().max().clamp_min(1):
        raise UserError(
            f"The model {name} scores one image differently on two calls, as in training mode. "
            "Turn off its dropout, noise and batch statistics."
        )


def require_gradients(model: Classifier) -> None:
    """Refuse a classifier that cannot guide."""
    pixels = _dummies(model.shape)[:1].requires_grad_()
    try:
        with torch.enable_grad():
            logits = model(pixels)
            weights = torch.linspace(-1, 1, logits.shape[1])
            (gradient,) = torch.autograd.grad((logits * weights).sum(), pixels)
    except RuntimeError:
        gradient = torch.zeros(1)
    if not gradient.nan_to_num(0.0).any():
        raise UserError(
            f"No gradient passes through the model {model.name}, so it cannot guide. Remove "
            "no_grad, detach, rounding or the conversion to NumPy from its forward pass, or use "
            "`synth evolve`, which needs no gradients."
        )


def _dummies(shape: Sequence[int]) -> Tensor:
    """Noise in three ranges of brightness, so that statistics of the batch would show."""
    noise = torch.rand(_BATCH, *shape, generator=torch.Generator().manual_seed(0))
    return torch.einsum("n...,n->n...", noise, torch.linspace(1, 0.4, _BATCH))
