"""The most probable weights of many small heads at once, and how well the answers pin them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from duckrabbit.models.aligned.features import Cues
from duckrabbit.models.aligned.heads import with_lapses

_NOT_OFFERED = -1e4


@dataclass(frozen=True)
class Problems:
    """For each head, the `counts` of each answer, (heads, n, classes), to n images.

    The `cues`, and which classes were `offered`, have a first axis of that length, or of 1.
    """

    cues: Cues
    counts: Tensor
    offered: Tensor

    def log_chances(self, weights: Tensor) -> Tensor:
        return among(with_lapses(self.cues.logits + self.cues.weighed(weights)), self.offered)

    def surprise(self, weights: Tensor) -> Tensor:
        """Return the negative log likelihood of every answer together."""
        return -(self.counts * self.log_chances(weights)).sum()


def among(log_chances: Tensor, offered: Tensor) -> Tensor:
    """Share the probability out among the options that were offered (Luce's choice rule)."""
    if offered.all():
        return log_chances
    return log_chances.masked_fill(~offered, _NOT_OFFERED).log_softmax(-1)


def most_probable(
    problems: Problems, mean: Tensor, sd: Tensor, start: Tensor | None = None, steps: int = 40
) -> Tensor:
    """Return each head's weights, (heads, Q), under a Gaussian prior of this `mean` and `sd`."""
    start = mean.expand(len(problems.counts), -1) if start is None else start
    # In units of each weight's own uncertainty, the search needs a fraction of the steps.
    unit = (sd**-2 + information(problems, start)).rsqrt()
    moved = torch.zeros_like(unit, requires_grad=True)
    search = torch.optim.LBFGS(
        [moved],
        max_iter=steps,
        history_size=8,
        tolerance_grad=1e-2,
        tolerance_change=1e-3,
        line_search_fn="strong_wolfe",
    )

    def loss() -> Tensor:
        search.zero_grad()
        weights = start + unit * moved
        total = problems.surprise(weights) + ((weights - mean) / sd).square().sum() / 2
        total.backward()
        return total.detach()

    search.step(loss)
    return start + unit * moved.detach()


def information(problems: Problems, weights: Tensor) -> Tensor:
    """Return the diagonal of the Fisher information that the answers hold, (heads, Q)."""
    cues, chances = problems.cues, problems.log_chances(weights).exp()
    expected = problems.counts.sum(-1, keepdim=True) * chances
    usual = torch.einsum("...nkc,...nc->...nk", cues.leanings, chances)
    of_leanings = torch.einsum("...nkc,...nc->...k", cues.leanings**2, expected)
    of_leanings -= torch.einsum("...nk,...nc->...k", usual**2, expected)
    of_features = torch.einsum("...nd,...nc->...dc", cues.features**2, expected * (1 - chances))
    return torch.cat([of_leanings.clamp_min(0), of_features.flatten(-2)], -1)
