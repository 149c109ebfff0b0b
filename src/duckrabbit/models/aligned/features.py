"""The frozen part that everybody's model shares: from pixels to the cues that people weigh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from duckrabbit.models.aligned.hooks import Tap, Tapped, coarse
from duckrabbit.models.base.classifier import Classifier, Ensemble, log_mean, resized
from duckrabbit.models.networks.distilled_ensemble import DistilledEnsemble


@dataclass(frozen=True)
class Cues:
    """What a head weighs, for any leading shape of images.

    `leanings`, (..., K, classes), each get one weight. The first is the logits to start from, and
    the others are the ways in which networks disagree. `features`, (..., D), each get a weight
    for every class. The first is 1, so its weights are the class biases.
    """

    leanings: Tensor
    features: Tensor

    @classmethod
    def joined(cls, parts: Sequence["Cues"]) -> "Cues":
        return cls(torch.cat([p.leanings for p in parts]), torch.cat([p.features for p in parts]))

    def __getitem__(self, index: Any) -> "Cues":
        return Cues(self.leanings[index], self.features[index])

    @property
    def logits(self) -> Tensor:
        return self.leanings[..., 0, :]

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The number of weights for the temperature, the disagreements, biases and features."""
        count, classes = self.leanings.shape[-2:]
        return 1, count - 1, classes, (self.features.shape[-1] - 1) * classes

    def split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Part flat weights into the leanings', (..., K), and the features', (..., D, classes)."""
        count, classes = self.leanings.shape[-2:]
        return weights[..., :count], weights[..., count:].unflatten(-1, (-1, classes))

    def weighed(self, weights: Tensor) -> Tensor:
        """Return what weights, (..., Q), add to the logits of these images, (..., n, classes)."""
        mix, table = self.split(weights)
        leaning = torch.einsum("...nkc,...k->...nc", self.leanings, mix)
        return leaning + torch.einsum("...nd,...dc->...nc", self.features, table)

    def around(self, logits: Tensor, features: int) -> "Cues":
        """Return these cues with other logits to start from, and only the first `features`."""
        start = centred(logits).unsqueeze(-2)
        leanings = torch.cat([start, self.leanings[..., 1:, :]], -2)
        return Cues(leanings, self.features[..., :features])


class Senses(nn.Module):
    """Runs the base model and the `panel`. An ensemble votes member by member.

    It returns each network's logits for the `labels`, (n, networks, labels), and the activity at
    the base model's taps and in the image, as a list of (n, width).
    """

    def __init__(
        self,
        base: Classifier,
        panel: Sequence[Classifier],
        labels: Sequence[str],
        taps: Sequence[Tap],
    ) -> None:
        super().__init__()
        self.base, self.panel = Tapped(base, taps), nn.ModuleList(panel)
        self._columns = [[m.labels.ids.index(id_) for id_ in labels] for m in (base, *panel)]

    @property
    def models(self) -> list[Classifier]:
        return [self.base.model, *(model for model in self.panel if isinstance(model, Classifier))]

    def base_logits(self, votes: Tensor) -> Tensor:
        """Return the base model's own verdict, from the votes that `forward` gave."""
        return log_mean(votes[:, : voices(self.base.model)].log_softmax(-1).unbind(1))

    def forward(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        base, *panel = self.models
        if voices(base) > 1:
            first, activity = _members(base, pixels), []
        else:
            logits, activity = self.base(pixels)
            first = logits[:, None]
        each = [first, *(_members(model, pixels) for model in panel)]
        votes = [v[..., columns].float() for v, columns in zip(each, self._columns, strict=True)]
        return centred(torch.cat(votes, 1)), [*activity, coarse(pixels)]


class Basis(nn.Module):
    """Reduces what the senses return to `Cues`, along its principal components."""

    mixing: Tensor
    centre: Tensor
    projection: Tensor

    def __init__(self, mixing: Tensor, centre: Tensor, projection: Tensor) -> None:
        super().__init__()
        self.register_buffer("mixing", mixing)
        self.register_buffer("centre", centre)
        self.register_buffer("projection", projection)

    def forward(self, votes: Tensor, activity: Tensor) -> Cues:
        features = (activity - self.centre) @ self.projection
        leanings = torch.einsum("nmc,mk->nkc", votes, self.mixing)
        return Cues(leanings, nn.functional.pad(features, (1, 0), value=1.0))


def centred(logits: Tensor) -> Tensor:
    return logits - logits.mean(-1, keepdim=True)


def voices(model: Classifier) -> int:
    """Return how many networks vote in a model."""
    network = model.network
    if isinstance(network, DistilledEnsemble):
        return network.members
    return len(network.members) if isinstance(network, Ensemble) else 1


def _members(model: Classifier, pixels: Tensor) -> Tensor:
    if not isinstance(model.network, Ensemble | DistilledEnsemble):
        logits: Tensor = model(pixels)
        return logits[:, None]
    normalised = (resized(pixels, model.shape) - model.mean) / model.std
    if isinstance(model.network, DistilledEnsemble):
        return model.network.votes(normalised)
    return torch.stack([member(normalised) for member in model.network.members], 1)
