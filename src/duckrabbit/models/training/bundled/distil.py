"""Train a `DistilledEnsemble` to answer as each of many networks does."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from duckrabbit.core.progress import Progress
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.networks.distilled_ensemble import DistilledEnsemble
from duckrabbit.models.training.optim import Batches, Descent

_CANDIDATES, _REAL_SHARE = 3, 0.08


@torch.no_grad()
def unclear_images(prior: Prior, pixels: Tensor, judge: nn.Module, count: int) -> Tensor:
    """Decode points between real images; keep the third that `judge` is least sure of."""
    codes = torch.cat([prior.encode(some) for some in pixels.split(1000)])
    made = [pixels[torch.randperm(len(pixels))[: round(_REAL_SHARE * count)]]]
    while sum(map(len, made)) < count:
        first, second = codes[torch.randint(len(codes), (2, 100 * _CANDIDATES))]
        angle = torch.pi / 8 * (1 + 2 * torch.rand(len(first), 1))
        between = angle.cos() * first + angle.sin() * second
        images = prior.decode(between + 0.6 * torch.rand_like(angle) * torch.randn_like(between))
        made.append(images[judge(images).log_softmax(1).amax(1).argsort()[:100]])
    return torch.cat(made)[:count]


@torch.no_grad()
def votes_of(teachers: Sequence[nn.Module], pixels: Tensor, progress: Progress) -> Tensor:
    """Return each teacher's logits, less their mean, (n, teachers, classes)."""
    votes = []
    for done, teacher in enumerate(teachers, 1):
        votes.append(torch.cat([teacher(some) for some in pixels.split(128)]))
        progress("panel: votes", done, len(teachers))
    stacked = torch.stack(votes, 1)
    return stacked.sub_(stacked.mean(2, keepdim=True))


def distil(
    chorus: DistilledEnsemble,
    pixels: Tensor,
    votes: Tensor,
    epochs: float,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Regress on the votes. A class counts by how near it is to winning."""
    chorus.to(memory_format=torch.channels_last)
    batches = Batches(len(pixels), 128, epochs, "panel: imitation", progress)
    descent = Descent(chorus.parameters(), len(batches), 2e-3)
    for rows in batches.saved_in(checkpoints, chorus, descent):
        wanted = votes[rows]
        weight = (wanted.mean(1, keepdim=True) / 3).softmax(2) + 0.02
        descent.step((weight * (chorus.votes(pixels[rows]) - wanted) ** 2).sum(2).mean())
