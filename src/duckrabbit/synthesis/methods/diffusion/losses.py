"""The losses that steer the prior, and the two methods that they define."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.models.aligned.model import logits_of_each
from duckrabbit.models.base.classifier import Classifier, log_mean, to_images
from duckrabbit.models.base.ensemble import require_same_labels
from duckrabbit.stimuli.measures import count_strokes
from duckrabbit.synthesis.base.criterion import REALISM_THRESHOLD, Criterion
from duckrabbit.synthesis.base.targets import Pair
from duckrabbit.synthesis.methods.diffusion.sampler import Objective

Sides = tuple[list[int], list[int]]
# In logits: beyond this, two models are far enough apart.
_WIDE_GAP = 2.0


def uncertainty(log_p_a: Tensor, log_p_b: Tensor) -> Tensor:
    """−½ log p(a|x) − ½ log p(b|x), for one model or an ensemble."""
    return -(log_p_a + log_p_b) / 2


def controversy(log_p_a: Tensor, log_p_b: Tensor) -> Tensor:
    """−log p₁(a|x) − log p₂(b|x), for two models."""
    return -(log_p_a + log_p_b)


def contrast(log_p: Sequence[Tensor], swapped: Sequence[Tensor]) -> Tensor:
    """Falls as the odds of a against b rise in one model and fall in the other. Not in the paper.

    Two people's models nearly agree, so the gradient of `controversy` mostly rocks an image across
    their common boundary. Here that part cancels, and what is left pulls the boundaries apart.
    The last term keeps both models from slipping to a third class meanwhile.
    """
    gap = (log_p[0] - swapped[0] + log_p[1] - swapped[1]) / 2
    on_target = torch.logaddexp(log_p[0], swapped[0]) + torch.logaddexp(log_p[1], swapped[1])
    return torch.nn.functional.softplus(_WIDE_GAP - gap) - on_target


def _all_together(models: Sequence[Classifier]) -> Sides:
    require_same_labels(models)
    return list(range(len(models))), list(range(len(models)))


def _one_against_one(models: Sequence[Classifier]) -> Sides:
    if len(models) != 2:
        raise UserError(
            f"controversial sets exactly two models against each other, but got {len(models)}. "
            "Give --model twice, such as --model digits/vgg --model digits/mlp."
        )
    return [0], [1]


@dataclass(frozen=True)
class Goal:
    """What a method with two targets aims at.

    Both targets must exceed `threshold`, and can at best reach `ideal` together. `ordered` says
    whether the pair a:b differs from b:a.
    """

    loss: Callable[[Tensor, Tensor], Tensor]
    sides: Callable[[Sequence[Classifier]], Sides]
    threshold: float
    ideal: float
    ordered: bool


BOUNDARY = Goal(uncertainty, _all_together, 0.4, 0.5, ordered=False)
CONTROVERSY = Goal(controversy, _one_against_one, 0.9, 1.0, ordered=True)
# For two people's models, which are seldom sure of opposite answers.
PERSONAL_THRESHOLD, PERSONAL_CONTRAST, PERSONAL_PATIENCE = 0.5, 4.0, 16


def target_log_probabilities(
    criterion: Criterion, pairs: Sequence[Pair]
) -> Callable[[Tensor, Tensor], list[list[Tensor]]]:
    """Return what gives, for pixels and their rows, each side's models' log p of its target."""
    pick = _picker(criterion, pairs)
    return lambda pixels, rows: pick(_log_probabilities(criterion, pixels), rows)


def _log_probabilities(criterion: Criterion, pixels: Tensor) -> list[Tensor]:
    return [logits.log_softmax(1) for logits in logits_of_each(criterion.models, pixels)]


def _picker(
    criterion: Criterion, pairs: Sequence[Pair]
) -> Callable[[Sequence[Tensor], Tensor], list[list[Tensor]]]:
    sides = [
        {m: torch.tensor(criterion.columns(m, targets))[:, None] for m in side}
        for side, targets in zip(
            (criterion.side_a, criterion.side_b), zip(*pairs, strict=True), strict=True
        )
    ]

    def of(log_p: Sequence[Tensor], rows: Tensor) -> list[list[Tensor]]:
        return [
            [log_p[m].gather(1, columns[rows])[:, 0] for m, columns in side.items()]
            for side in sides
        ]

    return of


def guiding_objective(
    goal: Goal,
    criterion: Criterion,
    pairs: Sequence[Pair],
    realism_weight: float,
    contrast_weight: float = 0.0,
    *,
    each_model: bool = False,
) -> Objective:
    """Return the goal's loss for one batch, plus the realism term, and each image's merit.

    The mean of an ensemble is also even where one member is sure of a and another of b. With
    `each_model`, the loss is the mean of the members' own, so that all must be in doubt.
    """
    targets = _picker(criterion, pairs)
    swapped = _picker(criterion, [(b, a) for a, b in pairs]) if contrast_weight else None

    def objective(pixels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        log_p = _log_probabilities(criterion, pixels)
        members = targets(log_p, rows)
        log_p_a, log_p_b = map(log_mean, members)
        if each_model:
            loss = goal.loss(*map(torch.stack, members)).mean(0)
        else:
            loss = goal.loss(log_p_a, log_p_b)
        if swapped is not None:
            others = [log_mean(side) for side in swapped(log_p, rows)]
            loss = loss + contrast_weight * contrast([log_p_a, log_p_b], others)
        merit = _merit(torch.stack([log_p_a, log_p_b]).exp(), criterion.threshold, goal.ideal)
        if criterion.surrogate is not None:
            log_real = criterion.surrogate(pixels).log_softmax(1)[:, 1]
            loss = loss - realism_weight * log_real
            real = (log_real.detach().exp() - REALISM_THRESHOLD) / (1 - REALISM_THRESHOLD)
            merit = torch.minimum(merit, real)
        if criterion.one_stroke:
            passing = merit > 0
            merit[passing] *= torch.from_numpy(count_strokes(to_images(pixels[passing])) == 1)
        return loss - goal.loss(*[torch.tensor(goal.ideal).log()] * 2), merit

    return objective


def _merit(chances: Tensor, threshold: float, ideal: float) -> Tensor:
    """Rate the two targets' probabilities, (2, n): 0 at the threshold and 1 at the ideal.

    Once both pass, their sum matters more than their balance. What leaks to a third class is
    what makes other observers answer off target.
    """
    margins = (chances.detach() - threshold) / (ideal - threshold)
    weaker = margins.amin(0)
    return torch.where(weaker > 0, torch.minimum(margins.mean(0), 10 * weaker), weaker)
