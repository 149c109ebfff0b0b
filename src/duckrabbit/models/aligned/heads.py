"""GroupNet and IndivNet of the `shrunk` method: linear heads on shared, frozen regressors.

`features.py` explains the regressors, and the letters K, D and Q in the shapes.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from duckrabbit.models.aligned.features import FeatureExtractor, PCABasis, Regressors

LAPSE_RATE, LAPSE_TEMPERATURE = 0.02, 8.0


@dataclass(frozen=True)
class DiagonalGaussian:
    """Independent Gaussians over the weights, as a prior or as a posterior.

    `mean` and `variance` are (Q,) for one person, or (people, Q).
    """

    mean: Tensor
    variance: Tensor

    def __getitem__(self, person: int) -> "DiagonalGaussian":
        return DiagonalGaussian(self.mean[person], self.variance[person])


def log_probs_with_lapses(logits: Tensor) -> Tensor:
    """Return the log probability of each answer, allowing for lapses of attention.

        p = (1 - LAPSE_RATE) softmax(logits) + LAPSE_RATE softmax(logits / LAPSE_TEMPERATURE)

    A lapse is usually modelled as a uniform guess. Here it is only nearly uniform, because a
    uniform guess would leave no gradient towards a class whose logit is very low.
    """
    attentive = logits.log_softmax(-1) + math.log(1 - LAPSE_RATE)
    lapsed = (logits / LAPSE_TEMPERATURE).log_softmax(-1) + math.log(LAPSE_RATE)
    return torch.logaddexp(attentive, lapsed)


def predictive_logits(regressors: Regressors, posterior: DiagonalGaussian) -> Tensor:
    """Return logits whose softmax approximates one person's posterior predictive distribution.

    This is MacKay's probit approximation, logits / sqrt(1 + π s² / 8): the more uncertain the
    weights are, the flatter the prediction is. With two classes, s² is the posterior variance of
    the difference between their logits. With more, it is about the mean of that variance over
    pairs of different classes, each pair weighted by its probability.
    """
    logits = regressors.logits(posterior.mean)
    probs = log_probs_with_lapses(logits.detach()).exp()
    component_variance, feature_variance = regressors.split_weights(posterior.variance)
    components = regressors.logit_components
    deviations = components - (probs.unsqueeze(-2) * components).sum(-1, keepdim=True)
    from_components = torch.einsum("...nkc,...k->...nc", deviations**2, component_variance)
    from_features = torch.einsum("...nd,...dc->...nc", regressors.features**2, feature_variance)
    by_class = from_components + from_features * (1 - probs)
    variance = 2 * (probs * by_class).sum(-1) / (1 - (probs**2).sum(-1))
    return logits * (1 + math.pi / 8 * variance).rsqrt().unsqueeze(-1)


class GroupNet(nn.Module):
    """Predicts the answers of a new person from the group, as log probabilities.

    It also holds the population prior, which says how a person's own weights vary between people.
    """

    weights: Tensor
    people_mean: Tensor
    people_variance: Tensor

    def __init__(
        self,
        extractor: FeatureExtractor,
        basis: PCABasis,
        weights: Tensor,
        population_prior: DiagonalGaussian,
    ) -> None:
        super().__init__()
        self.extractor, self.basis = extractor, basis
        self.register_buffer("weights", weights)
        self.register_buffer("people_mean", population_prior.mean)
        self.register_buffer("people_variance", population_prior.variance)

    @property
    def population_prior(self) -> DiagonalGaussian:
        """The distribution of a person's weights before they have given any answer."""
        return DiagonalGaussian(self.people_mean, self.people_variance)

    def regressors(self, pixels: Tensor) -> Regressors:
        """Run the frozen networks. This is nearly all the cost of a forward pass."""
        network_logits, activations = self.extractor(pixels)
        regressors: Regressors = self.basis(network_logits, torch.cat(activations, 1))
        return regressors

    def personal_regressors(self, regressors: Regressors) -> Regressors:
        """Return the regressors of a person's head: fewer features, and the group as offset."""
        n_components, n_classes = regressors.logit_components.shape[-2:]
        n_features = (len(self.people_mean) - n_components) // n_classes
        return regressors.with_offset(regressors.logits(self.weights), n_features)

    def log_probs(self, regressors: Regressors) -> Tensor:
        """Return the log probability of each answer, (n, classes)."""
        return log_probs_with_lapses(self.personal_regressors(regressors).offset)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.log_probs(self.regressors(pixels))


class IndivNet(nn.Module):
    """Predicts one person's answers, as log probabilities, from the posterior of their weights."""

    mean: Tensor
    variance: Tensor

    def __init__(self, group: GroupNet, posterior: DiagonalGaussian) -> None:
        super().__init__()
        self.group = group
        self.register_buffer("mean", posterior.mean)
        self.register_buffer("variance", posterior.variance)

    def log_probs(self, regressors: Regressors) -> Tensor:
        """Return the log probability of each answer, (n, classes), from the group's regressors."""
        posterior = DiagonalGaussian(self.mean, self.variance)
        logits = predictive_logits(self.group.personal_regressors(regressors), posterior)
        return log_probs_with_lapses(logits)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.log_probs(self.group.regressors(pixels))
