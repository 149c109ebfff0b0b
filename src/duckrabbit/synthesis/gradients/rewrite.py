"""Rewrite a copy of a model, and keep it only if it still gives the model's logits."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy

import torch
from torch import nn
from torch.fx.experimental.optimization import fuse

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.device_wrapper import cpu_original
from duckrabbit.synthesis.gradients.chain import make_chain
from duckrabbit.synthesis.gradients.packed import pack_convolutions
from duckrabbit.synthesis.methods.search import is_large

Rewrite = Callable[[Classifier], None]


def optimised_for_input_gradients(model: Classifier) -> Classifier:
    """Return a model with the same logits and gradients, but for rounding, that takes less time."""
    if cpu_original(model) is not model:  # On a GPU, which these rewrites do not suit.
        return model
    if is_large(model.shape):
        return rewritten(model, [trace, pack_convolutions], [pack_convolutions], [trace])
    return rewritten(model, [make_chain])


def rewritten(model: Classifier, *recipes: Sequence[Rewrite]) -> Classifier:
    """Return a copy made by the first recipe that is faithful, or else the model itself."""
    trial = torch.rand(1, *model.shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        logits = model(trial)
        for recipe in recipes:
            with _may_fail():
                shared = {id(p): nn.Parameter(p.detach(), False) for p in model.parameters()}
                copy = deepcopy(model, shared)
                for rewrite in recipe:
                    rewrite(copy)
                if torch.allclose(copy(trial), logits, atol=1e-3):
                    return copy
    return model


def trace(model: nn.Module) -> None:
    """Hold each network that allows it as a graph, with its batch normalisation folded in."""
    for part in [part for part in model.modules() if isinstance(part, Classifier)]:
        with _may_fail():
            part.network = fuse(part.network, inplace=True).requires_grad_(False)


@contextmanager
def _may_fail() -> Iterator[None]:
    """Copying and tracing run the user's code, which can fail in any way."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        yield
