"""Fit a linear probe: a softmax regression on the features of a frozen timm backbone."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import ShrinkingBatch
from duckrabbit.models.io.pretrained import require_in_timm
from duckrabbit.models.networks.architectures import LinearProbe
from duckrabbit.models.training.checkpoints import checkpointed_steps
from duckrabbit.models.training.optim import device_of, pixels_on

_RIDGE_PENALTIES = (1.0, 0.1, 0.01, 0.001, 0.0001)
_BATCH_SIZE = 16


class BackboneConfig(NamedTuple):
    """A backbone's name in timm, and the side and normalisation of the images that it takes."""

    name: str
    side: int
    mean: Sequence[float]
    std: Sequence[float]


def backbone_config(backbone: str) -> BackboneConfig:
    """Look up `timm/NAME`, without downloading its weights."""
    if not backbone.startswith("timm/"):
        raise UserError(
            f"'{backbone}' is not a backbone. Write timm/NAME, such as timm/resnet18.a1_in1k."
        )
    import timm

    require_in_timm(name := backbone.removeprefix("timm/"))
    config: Any = timm.get_pretrained_cfg(name)
    return BackboneConfig(name, config.input_size[1], config.mean, config.std)


def fit_head(
    model: Classifier, images: Tensor, targets: Tensor, progress: Progress, checkpoints: Path
) -> float:
    """Fit the head of a `LinearProbe` to `targets`, (images, labels). Return the ridge penalty."""
    network, device, batch = model.network, device_of(model), ShrinkingBatch(_BATCH_SIZE)
    assert isinstance(network, LinearProbe)

    @torch.no_grad()
    def extract(part: Tensor) -> Tensor:
        return network.features((pixels_on(device, part) - model.mean) / model.std).cpu()

    features = _SavedFeatures(len(images), network.head.in_features)
    steps = math.ceil(len(images) / _BATCH_SIZE)
    for step in checkpointed_steps(checkpoints, "features", steps, [features]):
        rows = slice(step * _BATCH_SIZE, (step + 1) * _BATCH_SIZE)
        features.values[rows] = torch.cat(batch.map(extract, images[rows]))
        progress("features", step + 1, steps)
    weight, bias, penalty = ridge_head(features.values, targets)
    network.head.load_state_dict({"weight": weight, "bias": bias})
    return penalty


def ridge_head(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, float]:
    """Fit a softmax regression with a ridge penalty. Return its weight, its bias and the penalty.

    `features` is (images, features), and `targets` is (images, labels). The penalty is chosen on a
    random fifth of the images, and the regression is then fitted to all of them.
    """
    mean = features.mean(0)
    sd = (features - mean).std().clamp_min(1e-6)
    inputs = (features - mean) / sd
    order, validation_count = torch.randperm(len(inputs)), math.ceil(len(inputs) / 5)
    validation, training = order[:validation_count], order[validation_count:]

    def validation_loss(penalty: float) -> float:
        weight, bias = _softmax_regression(inputs[training], targets[training], penalty)
        logits = functional.linear(inputs[validation], weight, bias)
        return float(functional.cross_entropy(logits, targets[validation]))

    penalty = min(_RIDGE_PENALTIES, key=validation_loss)
    weight, bias = _softmax_regression(inputs, targets, penalty)
    # Fold the standardisation into the head, so that it takes the features as they are.
    return weight / sd, bias - weight @ mean / sd, penalty


def _softmax_regression(inputs: Tensor, targets: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """Minimise the mean cross-entropy plus penalty·‖weight‖²/2. Return the weight and the bias."""
    weight = torch.zeros(targets.shape[1], inputs.shape[1], requires_grad=True)
    bias = torch.zeros(targets.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def penalised_loss() -> Tensor:
        optimiser.zero_grad()
        cross_entropy = functional.cross_entropy(functional.linear(inputs, weight, bias), targets)
        loss = cross_entropy + penalty * weight.square().sum() / 2
        loss.backward()
        return loss

    optimiser.step(penalised_loss)
    return weight.detach(), bias.detach()


class _SavedFeatures:
    """The backbone's output for each image. Computing it is the slow part, so it is saved."""

    def __init__(self, image_count: int, feature_count: int) -> None:
        self.values = torch.zeros(image_count, feature_count)

    def state_dict(self) -> dict[str, Tensor]:
        return {"values": self.values}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.values.copy_(state["values"])
