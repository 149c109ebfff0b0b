"""A classifier that was fitted to answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from duckrabbit.core.labels import Labels
from duckrabbit.models.aligned.heads import IndivNet
from duckrabbit.models.base.classifier import Classifier

GROUP, PERSON = "group", "person"


class Aligned(Classifier):
    """A group's model or one person's. `card` is what its `model.json` says of it."""

    def __init__(
        self, network: nn.Module, labels: Labels, like: Classifier, card: Mapping[str, Any]
    ) -> None:
        name = card.get("participant", GROUP)
        super().__init__(network, labels, like.shape, name=name, framing=like.framing)
        self.card = dict(card)
        self.eval().requires_grad_(False)


class FineTuned(nn.Module):
    """A whole network whose every weight is trained, answering with some of its labels."""

    def __init__(self, model: Classifier, labels: Labels) -> None:
        super().__init__()
        self.model = model
        self._columns = [model.labels.ids.index(id_) for id_ in labels.ids]

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.model(pixels)[:, self._columns]
        return logits


def is_personal(model: Classifier) -> bool:
    return isinstance(model, Aligned) and model.card["kind"] == PERSON


def logits_of_each(models: Sequence[Classifier], pixels: Tensor) -> list[Tensor]:
    """Run several models. People of one group share a pass through their common networks."""
    cues, found = {}, []
    for model in models:
        if isinstance(model, Aligned) and isinstance(model.network, IndivNet):
            if (group := model.card["group_sha256"]) not in cues:
                cues[group] = model.network.group.cues(pixels.to(model.mean.device))
            found.append(model.network.read(cues[group]).to(pixels.device))
        else:
            found.append(model(pixels))
    return found
