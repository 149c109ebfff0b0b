"""Train a classifier by cross-entropy."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.core.progress import Progress
from duckrabbit.models.training.augment import mirror, warp
from duckrabbit.models.training.optim import Batches, Descent, device_of, fetch


@dataclass(frozen=True)
class Schedule:
    """How to train; 0 turns an extra off.

    `warp` is the strength of affine jitter, and `edge` what it brings into view. `lapse` is the
    share of labels taken to be random, which keeps a weak model from chasing images it
    can never fit.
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
    pixels: Tensor,
    targets: Tensor,
    schedule: Schedule,
    task: str,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit `model` to `targets`, one distribution over the labels for each image.

    An image whose row sums to more than 1 counts for as much more.
    """
    batches = Batches(len(pixels), schedule.batch, schedule.epochs, task, progress)
    descent = Descent(
        model.parameters(), len(batches), schedule.rate, weight_decay=schedule.weight_decay
    )
    model.train()
    device = device_of(model)
    for rows in batches.saved_in(checkpoints, model, descent):
        batch, wanted = fetch(pixels[rows], device), targets[rows].to(device)
        if schedule.mirror:
            batch = mirror(batch)
        if schedule.warp:
            batch = warp(batch, schedule.warp, schedule.edge)
        logits = model(batch)
        if schedule.lapse:
            guess = schedule.lapse / logits.shape[1]
            logits = ((1 - schedule.lapse) * logits.softmax(1) + guess).log()
        descent.step(functional.cross_entropy(logits, wanted))
    model.eval()
