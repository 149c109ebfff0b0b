"""The statistics of the `shrunk` method: a hierarchical multinomial logistic regression.

    group:       logits(x)   = mean of the networks' logits(x) + regressors(x) · w
    person i:    logits_i(x) = logits(x) + regressors(x) · u_i
    priors:      w ~ N(0, fixed variances, but that of the features is cross-validated)
                 u_i ~ N(μ, diag(σ²)), the population prior

The weights come in four blocks (`Regressors.block_sizes`), and σ is the same within a block. μ and
σ are estimated from the people's answers, which is empirical Bayes. Where people do not differ in
a block, its σ becomes small, and those weights of every person are shrunk towards the group.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.methods.map_estimate import BatchedLikelihood, map_estimate
from duckrabbit.models.aligned.features import Regressors
from duckrabbit.models.aligned.heads import DiagonalGaussian

N_FOLDS = 5
_MOST_PERSONAL_FEATURES, _MOST_PERSONAL_FEATURE_WEIGHTS = 48, 2000
_BLOCKS = ("temperature", "panel", "bias", "features")
# The prior SDs of the group's first three blocks, and the candidates for that of its features.
_GROUP_SDS = (0.5, 0.5, 0.7)
_GROUP_FEATURE_SDS = tuple(0.1 * 2.0**power for power in range(9))
# The first guess of σ in each block, and its strength as a hyperprior: the number of well-measured
# weights that it is worth.
_INITIAL_POPULATION_SDS, _HYPERPRIOR_COUNT = (0.2, 0.45, 0.6, 0.35), 3.0
_N_EVIDENCE_UPDATES = 5


@dataclass(frozen=True)
class GroupFit:
    """The group's head.

    Attributes:
        weights: w, fitted to all the answers, (Q,).
        out_of_fold_logits: Each image's logits from a fit that did not see it, (n, classes). People
            are fitted around these. Around the logits of a fit that had seen their answers, they
            would look more typical than they are.
        feature_sd: The prior SD of the features' weights, as cross-validation chose it.
    """

    weights: Tensor
    out_of_fold_logits: Tensor
    feature_sd: float


def fit_group(
    regressors: Regressors, answers: Choices, fold: Tensor, replay: Choices | None
) -> GroupFit:
    """Fit the group's head to everybody's answers.

    `fold` is each image's fold of cross-validation, (n,). The `replay` trials, which are of the
    original task, are part of every fold's training data.
    """
    images, offered, counts = answers.count_responses()
    # One head leaves out each fold. A last one leaves out nothing, since no image has its number.
    held_out = (fold[images] == torch.arange(N_FOLDS + 1)[:, None])[..., None]
    train_counts, held_out_counts = counts * ~held_out, counts * held_out
    if replay is not None:
        replay_images, replay_offered, replay_counts = replay.count_responses()
        images, offered = torch.cat([images, replay_images]), torch.cat([offered, replay_offered])
        replay_counts = replay_counts.expand(N_FOLDS + 1, -1, -1)
        train_counts = torch.cat([train_counts, replay_counts], 1)
        held_out_counts = torch.cat([held_out_counts, torch.zeros_like(replay_counts)], 1)
    shared = regressors[images][None]
    training = BatchedLikelihood(shared, train_counts, offered[None])
    validation = BatchedLikelihood(shared, held_out_counts, offered[None])

    # Widen the features' prior until the held-out NLL rises. Each fit starts from the last.
    best: tuple[float, float, Tensor] | None = None
    weights, prior_mean = None, torch.zeros(regressors.n_weights)
    for feature_sd in _GROUP_FEATURE_SDS:
        prior_sd = _per_weight(regressors, (*_GROUP_SDS, feature_sd))
        weights = map_estimate(training, prior_mean, prior_sd, start=weights)
        nll = float(validation.nll(weights))
        if best is not None and nll > best[0]:
            break
        best = nll, feature_sd, weights
    assert best is not None
    _, feature_sd, weights = best
    out_of_fold_logits = regressors[None].logits(weights)[fold, torch.arange(len(fold))]
    return GroupFit(weights[N_FOLDS], out_of_fold_logits, feature_sd)


def personal_regressors(regressors: Regressors, group_logits: Tensor) -> Regressors:
    """Return the regressors of a person's head, with the group's logits as the offset.

    A person has only the first few features, which keeps their model to a few kilobytes.
    """
    n_classes = group_logits.shape[-1]
    n_features = min(_MOST_PERSONAL_FEATURES, _MOST_PERSONAL_FEATURE_WEIGHTS // n_classes)
    return regressors.with_offset(group_logits, 1 + n_features)  # The first is the constant.


def initial_population_prior(regressors: Regressors) -> DiagonalGaussian:
    """Return the population prior to assume before anybody has answered."""
    variance = _per_weight(regressors, _INITIAL_POPULATION_SDS) ** 2
    return DiagonalGaussian(torch.zeros(regressors.n_weights), variance)


def fit_population_prior(regressors: Regressors, people: Sequence[Choices]) -> DiagonalGaussian:
    """Estimate μ and σ from each person's answers, by MacKay's evidence updates.

        σ² = (sum (u - μ)² + k σ0²) / (sum γ + k)

    The sums run over the people and over a block's weights. γ goes from 0, for a weight about
    which the answers say nothing, to 1, for one that they determine. σ0 is the first guess, and k
    is `_HYPERPRIOR_COUNT`. μ is 0 except for the temperature's weight, because each single person
    is more consistent than the group's pooled answers are.
    """
    likelihood, blocks = _likelihood_by_person(regressors, people), regressors.block_sizes
    prior, weights = initial_population_prior(regressors), None
    for _ in range(_N_EVIDENCE_UPDATES):
        prior_sd = prior.variance.sqrt()
        weights = map_estimate(likelihood, prior.mean, prior_sd, start=weights, steps=20)
        gamma = 1 - 1 / (1 + prior.variance * likelihood.fisher_diagonal(weights))
        deviations, mean = weights - prior.mean, prior.mean.clone()
        mean[0] += (deviations[:, 0].sum() - mean[0]) / (gamma[:, 0].sum() + 1)
        sds = []
        for block_deviations, block_gamma, initial_sd in zip(
            deviations.split(blocks, 1),
            gamma.split(blocks, 1),
            _INITIAL_POPULATION_SDS,
            strict=True,
        ):
            squares = block_deviations.square().sum() + _HYPERPRIOR_COUNT * initial_sd**2
            sds.append(float(squares / (block_gamma.sum() + _HYPERPRIOR_COUNT)) ** 0.5)
        prior = DiagonalGaussian(mean, _per_weight(regressors, sds) ** 2)
    return prior


def fit_people(
    regressors: Regressors, people: Sequence[Choices], prior: DiagonalGaussian
) -> DiagonalGaussian:
    """Return each person's posterior, (people, Q), by a diagonal Laplace approximation."""
    likelihood = _likelihood_by_person(regressors, people)
    weights = map_estimate(likelihood, prior.mean, prior.variance.sqrt())
    precision = 1 / prior.variance + likelihood.fisher_diagonal(weights)
    return DiagonalGaussian(weights, 1 / precision)


def sd_by_block(regressors: Regressors, prior: DiagonalGaussian) -> dict[str, float]:
    """Return the prior's σ for each block of weights that is not empty."""
    blocks = zip(_BLOCKS, prior.variance.split(regressors.block_sizes), strict=True)
    return {name: float(np.sqrt(variance[0].item())) for name, variance in blocks if len(variance)}


def _likelihood_by_person(regressors: Regressors, people: Sequence[Choices]) -> BatchedLikelihood:
    """Return one head for each person. Shorter lists are padded with rows that have no answers."""
    images, offered, counts = zip(*(person.count_responses() for person in people), strict=True)
    return BatchedLikelihood(
        regressors[pad_sequence(list(images), batch_first=True)],
        pad_sequence(list(counts), batch_first=True),
        pad_sequence(list(offered), batch_first=True, padding_value=True),
    )


def _per_weight(regressors: Regressors, per_block: Sequence[float]) -> Tensor:
    """Repeat each block's value for every weight in that block, (Q,)."""
    return torch.tensor(per_block).repeat_interleave(torch.tensor(regressors.block_sizes))
