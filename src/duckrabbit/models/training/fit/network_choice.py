"""Build and fit the network that the user chose for a classifier or a surrogate."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.io.folder import round_to_stored
from duckrabbit.models.io.pretrained import explain_download_errors
from duckrabbit.models.networks.architectures import LinearProbe, build_network
from duckrabbit.models.training.fit.classifier import Schedule, fit_classifier
from duckrabbit.models.training.fit.linear_probe import backbone_config, fit_head
from duckrabbit.models.training.optim import channels_first_view, epochs_for
from duckrabbit.stimuli.images import Images

_FROM_SCRATCH = ("resnet", "vgg", "cornet", "lenet", "convnet", "strided", "vit", "mlp", "logistic")
# The defaults of training from scratch.
_LONGEST_SIDE, _EPOCHS, _FEWEST_STEPS, _BATCH_SIZE = 64, 30, 500, 64


@dataclass(frozen=True)
class NetworkChoice:
    """An `architecture` to train from scratch, or a `backbone` on which to fit a linear probe.

    The fields are arguments of `train_classifier`, which describes them.
    """

    architecture: str | None = None
    backbone: str | None = None
    backbone_size: int | None = None
    effort: float = 1.0
    mirror: bool = False

    def __post_init__(self) -> None:
        require_positive("`effort=`", self.effort)
        for_scratch_only = {
            "`architecture=`": self.architecture,
            "`effort=`": self.effort != 1,
            "`mirror=`": self.mirror,
        }
        for argument, is_given in for_scratch_only.items():
            if self.backbone and is_given:
                raise UserError(
                    f"{argument} is for training from scratch. Leave out either it or `backbone=`."
                )
        if self.backbone_size is not None and (not self.backbone or self.backbone_size < 32):
            raise UserError("`backbone_size=` goes with `backbone=`, and must be 32 or more.")
        if self.architecture not in (None, *_FROM_SCRATCH):
            choices = suggest(str(self.architecture), _FROM_SCRATCH)
            raise UserError(f"There is no architecture '{self.architecture}'. {choices}")

    def longest_side(self) -> int:
        """Return the side to which larger images are shrunk, unless the user gives a size."""
        if self.backbone is None:
            return _LONGEST_SIDE
        return self.backbone_size or backbone_config(self.backbone).side


def fit_network(
    choice: NetworkChoice,
    labels: Sequence[str],
    images: Images,
    targets: NDArray[np.floating[Any]],
    device: torch.device,
    progress: Progress,
    checkpoints: Path,
) -> tuple[Classifier, dict[str, Any]]:
    """Fit the chosen network to `targets`, (images, labels).

    Returns:
        The classifier, on the CPU and with its weights rounded as they will be stored, and its
        card.
    """
    inputs, outputs = channels_first_view(images), torch.tensor(targets, dtype=torch.float32)
    shape = list(inputs.shape[1:])
    card: dict[str, Any] = {"kind": "classifier"}
    if choice.backbone is not None:
        name, own_side, mean, std = backbone_config(choice.backbone)
        side = choice.backbone_size or own_side
        # The random weights that the download replaces are not drawn from the run's generator.
        with explain_download_errors(choice.backbone), torch.random.fork_rng(devices=[]):
            probe = LinearProbe(shape, len(labels), name, side, pretrained=True)
        round_to_stored(probe)  # The head must fit the features of the backbone as it is stored.
        model = Classifier(probe, labels, shape, mean=mean, std=std).to(device).eval()
        card["architecture"] = {"name": "timm", "backbone": name, "side": side}
        card["penalty"] = fit_head(model, inputs, outputs, progress, checkpoints)
    else:
        mean, std = _channel_statistics(inputs)
        card["architecture"] = {"name": choice.architecture or "resnet"}
        network = _build(card["architecture"], shape, len(labels))
        model = Classifier(network, labels, shape, mean=mean, std=std).to(device)
        model.to(memory_format=torch.channels_last)
        epochs = choice.effort * epochs_for(len(inputs), _BATCH_SIZE, _EPOCHS, _FEWEST_STEPS)
        schedule = Schedule(
            epochs, warp=1.0, edge="border", mirror=choice.mirror, batch=_BATCH_SIZE
        )
        fit_classifier(model, inputs, outputs, schedule, "classifier", progress, checkpoints)
        card["schedules"] = [asdict(schedule)]
    round_to_stored(model.cpu().network)
    stored_labels = {"ids": list(labels), "names": list(labels)}
    return model, card | {"shape": shape, "labels": stored_labels, "mean": mean, "std": std}


def _channel_statistics(images: Tensor) -> tuple[list[float], list[float]]:
    """Return each channel's mean and SD on a scale of 0 to 1, from at most 1,000 uint8 images."""
    sample = images[:: len(images) // 1000 + 1] / 255
    mean = [round(value, 4) for value in sample.mean((0, 2, 3)).tolist()]
    std = [max(round(value, 4), 0.01) for value in sample.std((0, 2, 3)).tolist()]
    return mean, std


def _build(architecture: dict[str, Any], shape: list[int], class_count: int) -> torch.nn.Module:
    try:
        return build_network(architecture, shape, class_count)
    except RuntimeError:  # Its poolings have shrunk the image to nothing.
        raise UserError(
            f"{architecture['name']} cannot take images of {shape[2]}×{shape[1]} pixels. "
            "Train on larger images, or give another `architecture=`."
        ) from None
