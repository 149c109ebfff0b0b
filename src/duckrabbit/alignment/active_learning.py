"""Choosing the images whose answers would say most about one person."""

import math

import torch
from torch import Tensor

from duckrabbit.models.aligned.features import Cues
from duckrabbit.models.aligned.heads import Posterior


def most_revealing(
    cues: Cues, spread: Posterior, weights: Tensor, shown: Tensor, count: int
) -> list[int]:
    """Pick `count` of the images that are not `shown` yet, for a person with these `weights`.

    An answer is taken to measure one thing: the gap between the image's two likeliest classes.
    Each pick is the one that most lowers the variance of that gap over the whole pool, given the
    images shown and the picks before it (an A-optimal design, built greedily).
    """
    logits = cues.logits + cues.weighed(weights)
    top, classes = logits.topk(2)
    gap, both = top[:, 0] - top[:, 1], logits.softmax(1).gather(1, classes).sum(1)
    slopes = _slopes(cues, classes) * spread.variance.sqrt()
    known = slopes[shown] * _sharpness(gap[shown], both[shown], torch.zeros(1)).sqrt()[:, None]
    covariance = torch.linalg.inv(torch.eye(slopes.shape[1]) + known.T @ known)
    reach = slopes @ covariance
    felt = reach @ (slopes.T @ slopes)
    sharpness = _sharpness(gap, both, (reach * slopes).sum(1))
    taken, picks = shown.clone(), []
    for _ in range(min(count, int((~shown).sum()))):
        gain = sharpness / (1 + sharpness * (reach * slopes).sum(1))
        pick = int((gain * (felt * reach).sum(1)).masked_fill(taken, -math.inf).argmax())
        shared = gain[pick] * (reach @ slopes[pick])
        reach, felt = reach - shared.outer(reach[pick]), felt - shared.outer(felt[pick])
        taken[pick] = True
        picks.append(pick)
    return picks


def _slopes(cues: Cues, classes: Tensor) -> Tensor:
    """Return how each image's gap changes with each weight, (n, Q)."""
    signs = torch.zeros_like(cues.logits).scatter_(1, classes[:, :1], 1)
    signs.scatter_(1, classes[:, 1:], -1)
    of_features = (cues.features[:, :, None] * signs[:, None]).flatten(1)
    return torch.cat([torch.einsum("nkc,nc->nk", cues.leanings, signs), of_features], 1)


def _sharpness(gap: Tensor, both: Tensor, variance: Tensor) -> Tensor:
    """The Fisher information to be expected of an answer, where the gap has this variance."""
    flattening = (1 + math.pi / 8 * variance).rsqrt()
    first = (flattening * gap).sigmoid()
    return both * flattening * first * (1 - first)
