"""Answers as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

_BY_TRIAL = ("person", "image", "response", "offer")


@dataclass(frozen=True)
class Choices:
    """For each trial, the number of its `person`, `image`, `response` and `offer`.

    An offer is a row of `offers`, (distinct offers, classes), which marks the options shown.
    """

    person: Tensor
    image: Tensor
    response: Tensor
    offer: Tensor
    offers: Tensor

    @classmethod
    def among_all(cls, person: Any, image: Any, response: Any, classes: int) -> "Choices":
        """Return choices in which every class was on offer."""
        person, image, response = (
            torch.as_tensor(each, dtype=torch.long) for each in (person, image, response)
        )
        everything = torch.ones(1, classes, dtype=torch.bool)
        return cls(person.expand_as(image), image, response, torch.zeros_like(image), everything)

    @classmethod
    def joined(cls, parts: Sequence["Choices"]) -> "Choices":
        """Join choices that have the same `offers`."""
        return replace(
            parts[0], **{n: torch.cat([getattr(p, n) for p in parts]) for n in _BY_TRIAL}
        )

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, trials: Any) -> "Choices":
        return replace(self, **{name: getattr(self, name)[trials] for name in _BY_TRIAL})

    @property
    def offered(self) -> Tensor:
        return self.offers[self.offer]

    def of(self, person: int) -> "Choices":
        return self[self.person == person]

    def tallied(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the image, the options and the count of each answer, for each distinct trial."""
        distinct, row = (self.image * len(self.offers) + self.offer).unique(return_inverse=True)
        counts = torch.zeros(len(distinct), self.offers.shape[1])
        counts.index_put_((row, self.response), torch.ones(len(row)), accumulate=True)
        return distinct // len(self.offers), self.offers[distinct % len(self.offers)], counts
