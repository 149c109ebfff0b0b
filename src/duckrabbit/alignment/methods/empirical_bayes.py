"""The default method's statistics: a group head, and shrunken personal heads around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.methods.map_estimate import Problems, information, most_probable
from duckrabbit.models.aligned.features import Cues
from duckrabbit.models.aligned.heads import Posterior

FOLDS = 5
PERSONAL_FEATURES, _MOST_PERSONAL_WEIGHTS = 48, 2000
# Standard deviations, in the order of `Cues.sizes`. People's are a first guess, which counts for
# as much as `_GUESS_WEIGHT` well-measured weights; the answers correct it.
_GROUP_SD, _PEOPLE_SD, _GUESS_WEIGHT = (0.5, 0.5, 0.7), (0.2, 0.45, 0.6, 0.35), 3.0
_GROUP_FEATURE_SDS = tuple(0.1 * 2.0**power for power in range(9))
_ROUNDS = 5


@dataclass(frozen=True)
class GroupFit:
    """The group's `weights`, and each image's `logits` from a fit that never saw that image."""

    weights: Tensor
    logits: Tensor
    feature_sd: float


def fit_group(cues: Cues, answers: Choices, fold: Tensor, replay: Choices | None) -> GroupFit:
    """Fit everybody's answers, with the features shrunk as much as cross-validation asks.

    `fold` numbers each image's fold. The `replay` of the original task is in every fold.
    """
    images, offered, counts = answers.tallied()
    held = fold[images] == torch.arange(FOLDS + 1)[:, None]
    # One head for each fold, and a last that has all the answers.
    fitted, tested = counts * ~held[..., None], counts * held[..., None]
    if replay is not None:
        more = replay.tallied()
        images, offered = torch.cat([images, more[0]]), torch.cat([offered, more[1]])
        again = more[2].expand(FOLDS + 1, -1, -1)
        fitted, tested = torch.cat([fitted, again], 1), torch.cat([tested, 0 * again], 1)
    seen = cues[images][None]
    fitting, testing = Problems(seen, fitted, offered[None]), Problems(seen, tested, offered[None])
    best: tuple[float, float, Tensor] | None = None
    weights, nothing = None, torch.zeros(sum(cues.sizes))
    for feature_sd in _GROUP_FEATURE_SDS:
        weights = most_probable(fitting, nothing, _each(cues, (*_GROUP_SD, feature_sd)), weights)
        surprise = float(testing.surprise(weights))
        if best is not None and surprise > best[0]:
            break
        best = surprise, feature_sd, weights
    assert best is not None
    _, feature_sd, weights = best
    unseen = cues[None].weighed(weights)[fold, torch.arange(len(fold))]
    return GroupFit(weights[FOLDS], cues.logits + unseen, feature_sd)


def personal_features(cues: Cues) -> int:
    """Return how many features a person weighs, which keeps their model to a few kilobytes."""
    classes = cues.leanings.shape[-1]
    return min(
        cues.features.shape[-1], 1 + min(PERSONAL_FEATURES, _MOST_PERSONAL_WEIGHTS // classes)
    )


def first_guess(cues: Cues) -> Posterior:
    """Return how people are taken to spread before anybody has answered."""
    return Posterior(torch.zeros(sum(cues.sizes)), _each(cues, _PEOPLE_SD) ** 2)


def fit_spread(cues: Cues, people: Sequence[Choices]) -> Posterior:
    """Estimate how much people differ in each kind of weight, by MacKay's evidence updates.

    One person is surer than a crowd, so the temperature also gets a mean.
    """
    problems, spread, weights = _each_alone(cues, people), first_guess(cues), None
    for _ in range(_ROUNDS):
        weights = most_probable(problems, spread.mean, spread.variance.sqrt(), weights, steps=20)
        # From 0 for a weight that the answers leave open, to 1 for one that they fix.
        fixed = 1 - 1 / (1 + spread.variance * information(problems, weights))
        moved, mean = weights - spread.mean, spread.mean.clone()
        mean[0] += (moved[:, 0].sum() - mean[0]) / (fixed[:, 0].sum() + 1)
        kinds = zip(moved.split(cues.sizes, 1), fixed.split(cues.sizes, 1), _PEOPLE_SD, strict=True)
        sds = [
            float((m.square().sum() + _GUESS_WEIGHT * guess**2) / (f.sum() + _GUESS_WEIGHT)) ** 0.5
            for m, f, guess in kinds
        ]
        spread = Posterior(mean, _each(cues, sds) ** 2)
    return spread


def fit_people(cues: Cues, people: Sequence[Choices], spread: Posterior) -> Posterior:
    """Return each person's weights, with the Laplace approximation of their variance."""
    problems = _each_alone(cues, people)
    weights = most_probable(problems, spread.mean, spread.variance.sqrt())
    return Posterior(weights, 1 / (1 / spread.variance + information(problems, weights)))


def spread_in_words(cues: Cues, spread: Posterior) -> dict[str, float]:
    """Name the standard deviation of each kind of personal weight."""
    kinds = zip(
        ("temperature", "panel", "bias", "features"), spread.variance.split(cues.sizes), strict=True
    )
    return {name: float(np.sqrt(own[0].item())) for name, own in kinds if len(own)}


def _each_alone(cues: Cues, people: Sequence[Choices]) -> Problems:
    """A shorter list is padded with trials that have no answer."""
    images, offered, counts = zip(*(person.tallied() for person in people), strict=True)
    return Problems(
        cues[pad_sequence(list(images), batch_first=True)],
        pad_sequence(list(counts), batch_first=True),
        pad_sequence(list(offered), batch_first=True, padding_value=True),
    )


def _each(cues: Cues, by_kind: Sequence[float]) -> Tensor:
    return torch.tensor(by_kind).repeat_interleave(torch.tensor(cues.sizes))
