"""Active learning: choosing the images whose answers would tell us most about one person.

An answer is treated as a binary choice between the image's two most probable classes, so it
measures one number: the margin, which is the difference between their logits. The margin is linear
in the person's weights. `models/aligned/features.py` explains the shapes.
"""

import math

import torch
from torch import Tensor

from duckrabbit.models.aligned.features import Regressors
from duckrabbit.models.aligned.heads import DiagonalGaussian


def most_informative(
    regressors: Regressors, prior: DiagonalGaussian, weights: Tensor, shown: Tensor, count: int
) -> list[int]:
    """Choose the next images to show to one person, by greedy A-optimal design.

    Each pick is the image that most reduces the posterior variance of the margin, summed over the
    whole pool, given the images already shown and the earlier picks.

    Args:
        regressors: Those of a personal head, for the n images of the pool.
        prior: The population prior.
        weights: The present estimate of the person's weights, (Q,).
        shown: Which images the person has had already, (n,) booleans.
        count: How many to choose. Fewer come back if the pool runs out.
    """
    logits = regressors.logits(weights)
    top_logits, top_classes = logits.topk(2)
    margin = top_logits[:, 0] - top_logits[:, 1]
    top_two_prob = logits.softmax(1).gather(1, top_classes).sum(1)
    # The design matrix X, (n, Q), in units of the prior's SD, so that the prior covariance is I.
    design = margin_gradients(regressors, top_classes) * prior.variance.sqrt()
    past_information = expected_information(margin[shown], top_two_prob[shown], torch.zeros(1))
    past = design[shown] * past_information.sqrt()[:, None]
    covariance = torch.linalg.inv(torch.eye(design.shape[1]) + past.T @ past)
    # With the posterior covariance C, these are X C and X C X'X. Both are (n, Q).
    xc = design @ covariance
    xcxx = xc @ (design.T @ design)
    information = expected_information(margin, top_two_prob, (xc * design).sum(1))
    taken, picks = shown.clone(), []
    for _ in range(min(count, int((~shown).sum()))):
        # By the Sherman-Morrison formula, an answer to the image x lowers C by gain × C x x' C.
        gain = information / (1 + information * (xc * design).sum(1))
        variance_removed = gain * (xcxx * xc).sum(1)
        pick = int(variance_removed.masked_fill(taken, -math.inf).argmax())
        update = gain[pick] * (xc @ design[pick])
        xc, xcxx = xc - update.outer(xc[pick]), xcxx - update.outer(xcxx[pick])
        taken[pick] = True
        picks.append(pick)
    return picks


def margin_gradients(regressors: Regressors, top_classes: Tensor) -> Tensor:
    """Return the derivative of each image's margin with respect to each weight, (n, Q).

    `top_classes`, (n, 2), are each image's most probable class and its second.
    """
    signs = torch.zeros_like(regressors.offset).scatter_(1, top_classes[:, :1], 1)
    signs.scatter_(1, top_classes[:, 1:], -1)
    of_components = torch.einsum("nkc,nc->nk", regressors.logit_components, signs)
    of_features = (regressors.features[:, :, None] * signs[:, None]).flatten(1)
    return torch.cat([of_components, of_features], 1)


def expected_information(margin: Tensor, top_two_prob: Tensor, variance: Tensor) -> Tensor:
    """Return the Fisher information that one answer is expected to give about the margin.

    It is p (1 - p), averaged over the margin's `variance` by the probit approximation, times the
    probability that the answer is one of the two classes at all.
    """
    scale = (1 + math.pi / 8 * variance).rsqrt()
    p = (scale * margin).sigmoid()
    return top_two_prob * scale * p * (1 - p)
