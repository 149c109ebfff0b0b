"""People's answers as integer tensors, one element a trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

_PER_TRIAL = ("person", "image", "response", "option_set")


@dataclass(frozen=True)
class Choices:
    """Trials on which a person chose a class for an image. The first four fields are (trials,).

    Attributes:
        person: The index of the person who answered.
        image: The index of the image.
        response: The index of the class that was chosen.
        option_set: The row of `option_sets` that says which classes were offered.
        option_sets: Booleans, (distinct sets of options, classes).
    """

    person: Tensor
    image: Tensor
    response: Tensor
    option_set: Tensor
    option_sets: Tensor

    @classmethod
    def with_all_options(cls, person: Any, image: Any, response: Any, n_classes: int) -> "Choices":
        """Return trials on which every class was offered. `person` may be a single index."""
        person, image, response = (
            torch.as_tensor(each, dtype=torch.long) for each in (person, image, response)
        )
        all_options = torch.ones(1, n_classes, dtype=torch.bool)
        return cls(person.expand_as(image), image, response, torch.zeros_like(image), all_options)

    @classmethod
    def concatenate(cls, parts: Sequence["Choices"]) -> "Choices":
        """Join choices that have the same `option_sets`."""
        joined = {name: torch.cat([getattr(part, name) for part in parts]) for name in _PER_TRIAL}
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, trials: Any) -> "Choices":
        return replace(self, **{name: getattr(self, name)[trials] for name in _PER_TRIAL})

    @property
    def offered(self) -> Tensor:
        """Which classes were offered on each trial, (trials, classes)."""
        return self.option_sets[self.option_set]

    def of_person(self, person: int) -> "Choices":
        """Return one person's trials."""
        return self[self.person == person]

    def count_responses(self) -> tuple[Tensor, Tensor, Tensor]:
        """Pool the trials that have the same image and the same options, into m rows.

        Returns:
            Each row's image, (m,); the classes offered, (m, classes); and how often each class
            was chosen, (m, classes).
        """
        n_sets, n_classes = self.option_sets.shape
        distinct, row = (self.image * n_sets + self.option_set).unique(return_inverse=True)
        counts = torch.zeros(len(distinct), n_classes)
        counts.index_put_((row, self.response), torch.ones(len(row)), accumulate=True)
        return distinct // n_sets, self.option_sets[distinct % n_sets], counts
