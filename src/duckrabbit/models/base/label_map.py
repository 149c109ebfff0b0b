"""Label maps: a model's classes, pooled into a few groups by a stated rule."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.imagenet import imagenet_labels

RULES = ("mean", "sum", "max")


@dataclass(frozen=True)
class LabelMap:
    """`groups` of classes, each class by id or name.

    A group's score is the mean, sum or max of its classes' probabilities, as `rule` says. The
    scores are then scaled to sum to 1, so classes outside every group count for nothing.
    """

    name: str
    rule: str
    groups: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise UserError(f"{self.name} has the rule '{self.rule}'. {suggest(self.rule, RULES)}")
        if len(self.groups) < 2:
            raise UserError(f"{self.name} has fewer than two groups. A label map needs two.")
        spellings: dict[str, str] = {}
        for group, members in self.groups.items():
            if (first := spellings.setdefault(group.casefold(), group)) != group:
                raise UserError(f"{self.name} has both '{first}' and '{group}'. Use one spelling.")
            if not group or not members:
                raise UserError(f"{self.name}: the group '{group}' needs a name and a class.")

    def stored(self) -> dict[str, Any]:
        """Return the whole map as JSON values, so that a set needs no other file."""
        groups = {group: list(members) for group, members in self.groups.items()}
        return {"name": self.name, "rule": self.rule, "groups": groups}


class GroupedClassifier(Classifier):
    """A classifier that answers with the groups of a label map. It shares the model's weights."""

    def __init__(self, model: Classifier, label_map: LabelMap) -> None:
        if isinstance(model, GroupedClassifier):
            raise UserError(f"{model.name} has a label map already. Give one map, not two.")
        super().__init__(
            model, label_map.groups, model.shape, name=model.name, framing=model.framing
        )
        # The model normalises for itself, and so the two have one hash of their weights.
        del self.mean, self.std
        self.source, self.training, model.training = model.source, False, False
        classes = model.labels
        if classes == Labels.of(range(1000)):  # A bare module, which may well be ImageNet's.
            classes = imagenet_labels()
        owners: dict[str, str] = {}
        for group, members in label_map.groups.items():
            for member in members:
                try:
                    id_ = resolve_class(str(member), classes, model.name)
                except UserError as error:
                    raise UserError(f"{label_map.name}, group '{group}': {error}") from None
                if owners.setdefault(id_, group) != group:
                    raise UserError(
                        f"{label_map.name} puts '{member}' into both '{owners[id_]}' and "
                        f"'{group}'. Keep it in one."
                    )
        groups = {g: [id_ for id_ in owners if owners[id_] == g] for g in label_map.groups}
        self.label_map = LabelMap(label_map.name, label_map.rule, groups)
        self._columns = [[classes.ids.index(id_) for id_ in ids] for ids in groups.values()]

    def forward(self, pixels: Tensor) -> Tensor:
        logits, rule = self.network(pixels), self.label_map.rule
        parts = [logits[:, columns] for columns in self._columns]
        if rule == "max":
            return torch.stack([part.amax(1) for part in parts], 1)
        shares = [math.log(part.shape[1]) if rule == "mean" else 0 for part in parts]
        return torch.stack([p.logsumexp(1) - s for p, s in zip(parts, shares, strict=True)], 1)
