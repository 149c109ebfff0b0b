"""The group's and one person's answers, as weights on the shared cues."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from duckrabbit.models.aligned.features import Basis, Cues, Senses

LAPSE, LAPSE_TEMPERATURE = 0.02, 8.0


@dataclass(frozen=True)
class Posterior:
    """The mean and the variance of each weight, (Q,) for one person or (people, Q)."""

    mean: Tensor
    variance: Tensor

    def __getitem__(self, person: int) -> "Posterior":
        return Posterior(self.mean[person], self.variance[person])


def with_lapses(logits: Tensor) -> Tensor:
    """Return log probabilities in which one answer in fifty is little better than a guess.

    A pure guess would leave no gradient towards a class that is far off.
    """
    attentive = logits.log_softmax(-1) + math.log(1 - LAPSE)
    return torch.logaddexp(
        attentive, (logits / LAPSE_TEMPERATURE).log_softmax(-1) + math.log(LAPSE)
    )


def expected_logits(cues: Cues, person: Posterior) -> Tensor:
    """Return a person's logits, flattened where the weights are unsure (MacKay's approximation).

    The doubt is the variance of the gap between two different answers that they might give.
    """
    logits = cues.logits + cues.weighed(person.mean)
    chances = with_lapses(logits.detach()).exp()
    of_leanings, of_features = cues.split(person.variance)
    around_mean = cues.leanings - (chances.unsqueeze(-2) * cues.leanings).sum(-1, keepdim=True)
    shared = torch.einsum("...nkc,...k->...nc", around_mean**2, of_leanings)
    own = torch.einsum("...nd,...dc->...nc", cues.features**2, of_features) * (1 - chances)
    doubt = 2 * (chances * (shared + own)).sum(-1) / (1 - (chances**2).sum(-1))
    return logits * (1 + math.pi / 8 * doubt).rsqrt().unsqueeze(-1)


class GroupNet(nn.Module):
    """Predicts the answers of somebody about whom nothing is known.

    `people` is how people spread around that: it is the `Posterior` of a person with no answers.
    """

    weights: Tensor
    people_mean: Tensor
    people_variance: Tensor

    def __init__(self, senses: Senses, basis: Basis, weights: Tensor, people: Posterior) -> None:
        super().__init__()
        self.senses, self.basis = senses, basis
        self.register_buffer("weights", weights)
        self.register_buffer("people_mean", people.mean)
        self.register_buffer("people_variance", people.variance)

    @property
    def people(self) -> Posterior:
        return Posterior(self.people_mean, self.people_variance)

    def cues(self, pixels: Tensor) -> Cues:
        votes, activity = self.senses(pixels)
        cues: Cues = self.basis(votes, torch.cat(activity, 1))
        return cues

    def personal(self, cues: Cues) -> Cues:
        """Return the cues that one person weighs, which start from the group's logits."""
        count, classes = cues.leanings.shape[-2:]
        features = (len(self.people_mean) - count) // classes
        return cues.around(cues.logits + cues.weighed(self.weights), features)

    def read(self, cues: Cues) -> Tensor:
        """Return the log probability of each answer."""
        return with_lapses(self.personal(cues).logits)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.read(self.cues(pixels))


class IndivNet(nn.Module):
    """Predicts one person's answers."""

    mean: Tensor
    variance: Tensor

    def __init__(self, group: GroupNet, person: Posterior) -> None:
        super().__init__()
        self.group = group
        self.register_buffer("mean", person.mean)
        self.register_buffer("variance", person.variance)

    def read(self, cues: Cues) -> Tensor:
        """Return the log probability of each answer."""
        person = Posterior(self.mean, self.variance)
        return with_lapses(expected_logits(self.group.personal(cues), person))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.read(self.group.cues(pixels))
