"""The loop of the saliency map attack: change the most salient pair of features, and repeat.

A feature is one channel of one pixel. As in the paper, α is the gradient of the target's logit
with respect to the features, and β is that of the other classes' logits, added up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duckrabbit.synthesis.gradients.precision import SearchModel
from duckrabbit.synthesis.methods.jsma.saliency_map import most_salient_pairs
from duckrabbit.synthesis.methods.search import PassTest

# A feature that can move by fewer grey levels than this counts as saturated, and is left alone.
_LEAST_MOVE = 3
_SIGNS = {"up": np.float32(1), "down": np.float32(-1)}


@dataclass(frozen=True)
class Rule:
    """One variant of the attack.

    Args:
        theta: How far a chosen feature moves, as a share of its range.
        direction: "up", "down", or "both" for whichever way raises the target's logit.
        others: How β adds up the other classes' logits. "sum" is the paper's plain sum.
            "weighted" weights each class by its probability, and each feature by how far it can
            move.
        pairs: How many pairs of features move for each gradient.
        max_pixels: The most pixels of an image that may change.
        max_steps: The most gradients for an image.
    """

    theta: float
    direction: str
    others: str
    pairs: int
    max_pixels: int
    max_steps: int


def jsma(
    model: SearchModel,
    pixels: Tensor,
    targets: Tensor,
    rule: Rule,
    test: PassTest,
    report: Callable[[int], None],
) -> tuple[Tensor, Tensor]:
    """Change each image until it passes `test`. Return the images, and a mask of those that did.

    `pixels` is (n, channels, height, width) in [0, 1], and `targets` are columns of the logits.
    Features stay whole grey levels throughout, so saving loses nothing. An image that runs out of
    pixels or of salient pairs is returned as it stands. `report` is called with each step.
    """
    levels = (pixels * 255).round().contiguous()
    # `features` is a flat view of `levels`, so that changing one changes the other.
    features, shape = levels.view(len(levels), -1).numpy(), levels.shape[1:]
    originals, rows = features.copy(), np.arange(len(features))
    passed = np.zeros(len(rows), bool)
    for step in range(rule.max_steps + 1):
        report(step)
        current = features[rows]
        images = torch.from_numpy(current / 255).view(-1, *shape).requires_grad_()
        logits = model.copy(images)
        passed[rows] = model.passed(test, logits, targets[rows], images).numpy()
        active = ~passed[rows]
        if step == rule.max_steps or not active.any():
            break
        alpha, beta = _alpha_and_beta(logits, images, targets[rows], rule.others)[:, active]
        rows, current = rows[active], current[active]
        change, pairs_in_turn = _choose_changes(current, alpha, beta, rule)
        moved = np.zeros(len(rows), bool)
        for pairs in pairs_in_turn:
            has_pair = pairs[:, 0] >= 0
            chosen = np.flatnonzero(has_pair)[:, None], pairs[has_pair]
            current[chosen] += change[chosen]
            fits = _count_changed_pixels(current, originals[rows], shape[0]) <= rule.max_pixels
            features[rows[fits]] = current[fits]
            moved |= fits & has_pair
        if not len(rows := rows[moved]):
            break
    return levels / 255, torch.from_numpy(passed)


def _alpha_and_beta(logits: Tensor, images: Tensor, targets: Tensor, others: str) -> np.ndarray:
    """Return α and β, (2, n, features). Two backward passes replace the paper's whole Jacobian."""
    is_target = torch.zeros_like(logits).scatter_(1, targets[:, None], 1)
    if others == "sum":
        rivals = 1 - is_target
    else:
        rivals = logits.detach().scatter(1, targets[:, None], -torch.inf).softmax(1)
    (alpha,) = torch.autograd.grad(logits, images, is_target, retain_graph=True)
    (beta,) = torch.autograd.grad(logits, images, rivals)
    return torch.stack([alpha, beta]).flatten(2).numpy()


def _choose_changes(
    features: np.ndarray, alpha: np.ndarray, beta: np.ndarray, rule: Rule
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each feature would move, (n, features), and the pairs to move.

    The pairs are (rule.pairs, n, 2), the most salient first, with −1 where an image has no more.
    """
    distance = max(1, round(255 * rule.theta))
    sign = np.sign(alpha) if rule.direction == "both" else _SIGNS[rule.direction]
    change = (features + sign * distance).clip(0, 255) - features
    # The paper ranks by the gradient alone, although a feature near its limit can hardly move.
    as_published = rule.others == "sum" and rule.direction != "both"
    weight = sign if as_published else change / 255
    free = np.abs(change) >= min(distance, _LEAST_MOVE)
    return change, most_salient_pairs(alpha * weight, beta * weight, free, rule.pairs)


def _count_changed_pixels(features: np.ndarray, originals: np.ndarray, channels: int) -> np.ndarray:
    """Count, for each image of (n, channels × pixels), the pixels that differ in any channel."""
    differs = (features != originals).reshape(len(features), channels, -1)
    counts: np.ndarray = differs.any(1).sum(1)
    return counts
