"""Finding the cues: the principal components of what the senses return. No answer is used."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from duckrabbit.alignment.methods.extract_features import Seen
from duckrabbit.models.aligned.features import Basis, Cues
from duckrabbit.models.training.optim import seeded

MOST_LEANINGS, MOST_FEATURES, VARIANCE_KEPT = 16, 512, 0.95
_MOST_IMAGES = 3000


def fit_basis(seen: Seen, images: Tensor) -> Basis:
    """Fit to those of the `seen` images that are named."""
    some = images[:: math.ceil(len(images) / _MOST_IMAGES)]
    return Basis(_mixing(seen.votes[some]), *_projection(seen.activity[some].float(), seen.widths))


def cues_of(basis: Basis, seen: Seen) -> Cues:
    """Reduce every image, a share at a time, since the activity may be very wide."""
    shares = zip(seen.votes.split(_MOST_IMAGES), seen.activity.split(_MOST_IMAGES), strict=True)
    return Cues.joined([basis(votes, activity.float()) for votes, activity in shares])


def _mixing(votes: Tensor) -> Tensor:
    """Return (networks, K): their mean, and then the ways in which they differ from it.

    With weights drawn from N(0, 1), the latter vary as the networks do. Only classes that are in
    the running count, since a difference between hopeless ones changes no answer.
    """
    count, mean = votes.shape[1], votes.mean(1, keepdim=True)
    chances, deviations = mean.softmax(-1), votes - mean
    felt = (deviations - (chances * deviations).sum(-1, keepdim=True)) * chances.sqrt()
    directions = torch.linalg.eigh(torch.einsum("nac,nbc->ab", felt, felt).double())[1].flip(1)
    kept = directions[:, : min(count - 1, MOST_LEANINGS)].float()
    return torch.cat([torch.full((count, 1), 1 / count), (kept - kept.mean(0)) / count**0.5], 1)


def _projection(activity: Tensor, widths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Give each tap the same say, and all of them together a variance of 1."""
    centre = activity.mean(0)
    blocks = (activity - centre).split(list(widths), 1)
    totals = torch.stack([block.square().mean(0).sum() for block in blocks]).clamp_min(1e-6)
    scale = (len(blocks) * totals).rsqrt().repeat_interleave(torch.tensor(widths))
    with seeded(0):
        most = min(MOST_FEATURES, *activity.shape)
        _, sizes, directions = torch.svd_lowrank((activity - centre) * scale, most, niter=2)
    kept = 1 + int(((sizes**2 / len(activity)).cumsum(0) < VARIANCE_KEPT).sum())
    return centre, directions[:, :kept] * scale[:, None]
