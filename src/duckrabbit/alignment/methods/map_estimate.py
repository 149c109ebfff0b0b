"""The likelihood of answers under linear heads, and the heads' maximum a posteriori (MAP) weights.

Many independent heads are fitted at once: one for each person, or for each fold of
cross-validation. `models/aligned/features.py` explains the shapes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from duckrabbit.models.aligned.features import Regressors
from duckrabbit.models.aligned.heads import log_probs_with_lapses

# Finite, so that a count of 0 times this log probability is 0, and not NaN.
_LOG_PROB_NOT_OFFERED = -1e4


@dataclass(frozen=True)
class BatchedLikelihood:
    """The multinomial likelihood of several heads, each of which has its own answers.

    Attributes:
        regressors: Of n images for each head. The first axis is the heads, or 1 if shared.
        counts: How often each class was chosen, (heads, n, classes).
        offered: Which classes could be chosen, (heads or 1, n, classes).
    """

    regressors: Regressors
    counts: Tensor
    offered: Tensor

    def log_probs(self, weights: Tensor) -> Tensor:
        """Return the log probability of each answer, (heads, n, classes), at weights (heads, Q)."""
        log_probs = log_probs_with_lapses(self.regressors.logits(weights))
        return restrict_to_options(log_probs, self.offered)

    def nll(self, weights: Tensor) -> Tensor:
        """Return the negative log likelihood in nats, summed over all answers and all heads."""
        return -(self.counts * self.log_probs(weights)).sum()

    def fisher_diagonal(self, weights: Tensor) -> Tensor:
        """Return the diagonal of each head's Fisher information, (heads, Q).

        For one answer and one weight, it is the variance of that weight's regressor over the
        classes, under the predicted probabilities. This formula leaves out the lapses.
        """
        components, features = self.regressors.logit_components, self.regressors.features
        probs = self.log_probs(weights).exp()
        expected_counts = self.counts.sum(-1, keepdim=True) * probs
        mean_component = torch.einsum("...nkc,...nc->...nk", components, probs)
        of_components = torch.einsum("...nkc,...nc->...k", components**2, expected_counts)
        of_components -= torch.einsum("...nk,...nc->...k", mean_component**2, expected_counts)
        of_features = torch.einsum("...nd,...nc->...dc", features**2, expected_counts * (1 - probs))
        return torch.cat([of_components.clamp_min(0), of_features.flatten(-2)], -1)


def restrict_to_options(log_probs: Tensor, offered: Tensor) -> Tensor:
    """Renormalise log probabilities over the classes that were offered (Luce's choice rule)."""
    if offered.all():
        return log_probs
    return log_probs.masked_fill(~offered, _LOG_PROB_NOT_OFFERED).log_softmax(-1)


def map_estimate(
    likelihood: BatchedLikelihood,
    prior_mean: Tensor,
    prior_sd: Tensor,
    *,
    start: Tensor | None = None,
    steps: int = 40,
) -> Tensor:
    """Return each head's MAP weights, (heads, Q), under a Gaussian prior whose parts are (Q,).

    At most `steps` steps of L-BFGS minimise nll(w) + sum ((w - prior_mean) / prior_sd)² / 2, from
    `start` or else from the prior mean.
    """
    start = prior_mean.expand(len(likelihood.counts), -1) if start is None else start
    # Preconditioning: in units of each weight's posterior SD, L-BFGS needs far fewer steps.
    posterior_sd = (prior_sd**-2 + likelihood.fisher_diagonal(start)).rsqrt()
    scaled_change = torch.zeros_like(posterior_sd, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [scaled_change],
        max_iter=steps,
        history_size=8,
        tolerance_grad=1e-2,
        tolerance_change=1e-3,
        line_search_fn="strong_wolfe",
    )

    def negative_log_posterior() -> Tensor:
        optimizer.zero_grad()
        weights = start + posterior_sd * scaled_change
        loss = likelihood.nll(weights) + ((weights - prior_mean) / prior_sd).square().sum() / 2
        loss.backward()
        return loss.detach()

    optimizer.step(negative_log_posterior)
    return start + posterior_sd * scaled_change.detach()
