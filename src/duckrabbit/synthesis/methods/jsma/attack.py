"""Move the most salient pair of values, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.gradients.chain import Back, Chain
from duckrabbit.synthesis.methods.jsma.saliency_map import most_salient_pairs

# A value with less room than this, in grey levels, counts as at its limit, and is left alone.
_LEAST_MOVE = 3
_SIGNS = {"up": np.float32(1), "down": np.float32(-1)}


@dataclass(frozen=True)
class Moves:
    """How far and which way (up, down or both) values move, how many `pairs` move for each
    gradient, and how many `pixels` and `steps` an image may use.

    `others` says how the other classes' logits are added: as a plain `sum`, as in the paper, or
    `weighted` by their probabilities, with each feature weighted by how far it can move.
    """

    theta: float
    direction: str
    others: str
    pairs: int
    pixels: int
    steps: int


def jsma(
    model: Classifier,
    pixels: Tensor,
    targets: Tensor,
    moves: Moves,
    passes: Callable[[Tensor, Tensor], Tensor],
    report: Callable[[int], None],
) -> tuple[Tensor, Tensor]:
    """Change each image until its logits and target satisfy `passes`. Return them, and which did.

    A feature is one channel of one pixel. Values stay whole grey levels throughout, so saving
    loses nothing. An image that runs out of pixels or of salient pairs is returned as it stands.
    """
    levels = (pixels * 255).round().contiguous()
    values, shape = levels.view(len(levels), -1).numpy(), levels.shape[1:]
    originals, rows = values.copy(), np.arange(len(values))
    distance = max(1, round(255 * moves.theta))
    passed = np.zeros(len(rows), bool)
    for step in range(moves.steps + 1):
        report(step)
        now, aims = values[rows], targets[rows]
        logits, back = _with_way_back(model, torch.from_numpy(now / 255).view(-1, *shape))
        passed[rows] = passes(logits, aims).numpy()
        going = ~passed[rows]
        if step == moves.steps or not going.any():
            break
        alpha, beta = back(_mixtures(logits, aims, moves.others)).flatten(2).numpy()[:, going]
        rows, now = rows[going], now[going]
        sign = np.sign(alpha) if moves.direction == "both" else _SIGNS[moves.direction]
        change = (now + sign * distance).clip(0, 255) - now
        # The paper's map ignores that a value near its limit promises much and moves little.
        published = moves.others == "sum" and moves.direction != "both"
        weight = sign if published else change / 255
        alpha, beta, moved = alpha * weight, beta * weight, np.zeros(len(rows), bool)
        free = np.abs(change) >= min(distance, _LEAST_MOVE)
        for pairs in most_salient_pairs(alpha, beta, free, moves.pairs):
            chosen = np.flatnonzero(pairs[:, 0] >= 0)[:, None], pairs[pairs[:, 0] >= 0]
            now[chosen] += change[chosen]
            fits = changed_pixels(now, originals[rows], pixels.shape[1]) <= moves.pixels
            values[rows[fits]] = now[fits]
            moved |= fits & (pairs[:, 0] >= 0)
        if not len(rows := rows[moved]):
            break
    return levels / 255, torch.from_numpy(passed)


def changed_pixels(values: np.ndarray, originals: np.ndarray, channels: int) -> np.ndarray:
    """Count, for each image of (n, channels × pixels), the pixels that differ in any channel."""
    counts: np.ndarray = (values != originals).reshape(len(values), channels, -1).any(1).sum(1)
    return counts


def _mixtures(logits: Tensor, targets: Tensor, others: str) -> Tensor:
    """Return each logit's weight in α and in β, (2, n, labels). The map needs no other gradient."""
    own = torch.zeros_like(logits).scatter_(1, targets[:, None], 1)
    if others == "sum":
        return torch.stack([own, 1 - own])
    return torch.stack([own, logits.scatter(1, targets[:, None], -torch.inf).softmax(1)])


def _with_way_back(model: Classifier, pixels: Tensor) -> tuple[Tensor, Back]:
    """Return logits, and what turns mixtures of them into their gradients."""
    if isinstance(model.network, Chain):
        logits, back = model.network.with_way_back((pixels - model.mean) / model.std)
        return logits, lambda mixtures: back(mixtures) / model.std
    logits = model(pixels.requires_grad_())
    return logits.detach(), lambda mixtures: torch.stack(
        [torch.autograd.grad(logits, pixels, each, retain_graph=True)[0] for each in mixtures]
    )
