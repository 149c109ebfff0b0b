"""Train all the weights of a classifier by minimising the cross-entropy."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.core.progress import Progress
from duckrabbit.models.training.fit.augment import mirror, warp
from duckrabbit.models.training.optim import (
    ShuffledBatches,
    WarmupCosineAdamW,
    device_of,
    pixels_on,
)


@dataclass(frozen=True)
class Schedule:
    """How to train a classifier. A model's card stores these fields under their names.

    Args:
        epochs: The number of passes through the images.
        rate: The highest learning rate.
        weight_decay: AdamW's weight decay.
        warp: The strength of the random affine distortion, or 0 for none.
        lapse: The share of labels that the loss assumes to be random. This keeps a weak model
            from spending its weights on images that it can never fit.
        edge: What the distortion brings into view: "zeros" or "border".
        mirror: Whether to flip images from left to right at random.
        batch: The number of images in one step.
    """

    epochs: float
    rate: float = 3e-3
    weight_decay: float = 0.02
    warp: float = 0.0
    lapse: float = 0.0
    edge: str = "zeros"
    mirror: bool = False
    batch: int = 128


def fit_classifier(
    model: nn.Module,
    images: Tensor,
    targets: Tensor,
    schedule: Schedule,
    task: str,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit `model` to `targets`, which hold one distribution over the labels for each image.

    `images` is (n, channels, height, width), as uint8 or in [0, 1]. An image's weight in the loss
    is the sum of its row of `targets`, which need not be 1.
    """
    batches = ShuffledBatches(len(images), schedule.batch, schedule.epochs, task, progress)
    optimiser = WarmupCosineAdamW(
        model.parameters(), len(batches), schedule.rate, weight_decay=schedule.weight_decay
    )
    device = device_of(model)
    model.train()
    for rows in batches.checkpointed(checkpoints, model, optimiser):
        pixels = pixels_on(device, images[rows])
        if schedule.mirror:
            pixels = mirror(pixels)
        if schedule.warp:
            pixels = warp(pixels, schedule.warp, schedule.edge)
        logits = model(pixels)
        if schedule.lapse:
            guessing = schedule.lapse / logits.shape[1]
            logits = ((1 - schedule.lapse) * logits.softmax(1) + guessing).log()
        optimiser.step(functional.cross_entropy(logits, targets[rows].to(device)))
    model.eval()
