"""A linear head on a frozen timm backbone."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import ShrinkingBatch
from duckrabbit.models.io.pretrained import require_in_timm
from duckrabbit.models.networks.architectures import Headed
from duckrabbit.models.training.checkpoints import saved_steps
from duckrabbit.models.training.optim import device_of, fetch

PENALTIES = (1.0, 0.1, 0.01, 0.001, 0.0001)
_AT_ONCE = 16


def backbone_facts(backbone: str) -> tuple[str, int, Sequence[float], Sequence[float]]:
    """Return timm's name of `timm/NAME`, and the side, mean and SD of the images that it takes."""
    if not backbone.startswith("timm/"):
        raise UserError(f"'{backbone}' is no backbone. Write timm/NAME: timm/resnet18.a1_in1k.")
    import timm

    require_in_timm(name := backbone.removeprefix("timm/"))
    about: Any = timm.get_pretrained_cfg(name)
    return name, about.input_size[1], about.mean, about.std


class _Features:
    """The backbone's output for each image, which is the slow part and so is saved."""

    def __init__(self, count: int, width: int) -> None:
        self.rows = torch.zeros(count, width)

    def state_dict(self) -> dict[str, Tensor]:
        return {"rows": self.rows}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.rows.copy_(state["rows"])


def fit_head(
    model: Classifier, pixels: Tensor, targets: Tensor, progress: Progress, checkpoints: Path
) -> float:
    """Fit a `Headed` model's head to `targets` by ridge regression; return the penalty."""
    network, device, batch = model.network, device_of(model), ShrinkingBatch(_AT_ONCE)
    assert isinstance(network, Headed)

    @torch.no_grad()
    def features_of(part: Tensor) -> Tensor:
        return network.features((fetch(part, device) - model.mean) / model.std).cpu()

    features, steps = _Features(len(pixels), network.head.in_features), len(pixels) / _AT_ONCE
    for step in saved_steps(checkpoints, "features", math.ceil(steps), [features]):
        rows = slice(step * _AT_ONCE, (step + 1) * _AT_ONCE)
        features.rows[rows] = torch.cat(batch.map(features_of, pixels[rows]))
        progress("features", step + 1, math.ceil(steps))
    weight, bias, penalty = ridge_head(features.rows, targets)
    network.head.load_state_dict({"weight": weight, "bias": bias})
    return penalty


def ridge_head(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, float]:
    """Return the weight and bias of a softmax regression, and its penalty.

    The penalty is chosen on a fifth of these images, and the head is then fitted to them all.
    """
    centre = features.mean(0)
    scale = (features - centre).std().clamp_min(1e-6)
    inputs = (features - centre) / scale
    order = torch.randperm(len(inputs))
    check, rest = order[: math.ceil(len(order) / 5)], order[math.ceil(len(order) / 5) :]

    def loss_on_check(penalty: float) -> float:
        logits = functional.linear(inputs[check], *_regress(inputs[rest], targets[rest], penalty))
        return float(functional.cross_entropy(logits, targets[check]))

    penalty = min(PENALTIES, key=loss_on_check)
    weight, bias = _regress(inputs, targets, penalty)
    return weight / scale, bias - weight @ centre / scale, penalty


def _regress(inputs: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    weight = torch.zeros(targets.shape[1], inputs.shape[1], requires_grad=True)
    bias = torch.zeros(targets.shape[1], requires_grad=True)
    search = torch.optim.LBFGS(
        [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        search.zero_grad()
        fit = functional.cross_entropy(functional.linear(inputs, weight, bias), targets)
        total = fit + penalty * weight.square().sum() / 2
        total.backward()
        return total

    search.step(loss)
    return weight.detach(), bias.detach()
