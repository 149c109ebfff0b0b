"""The `Classifier` that an alignment produces, by either method."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from duckrabbit.core.labels import Labels
from duckrabbit.models.aligned.heads import IndivNet
from duckrabbit.models.base.classifier import Classifier

GROUP, PERSON = "group", "person"


class AlignedClassifier(Classifier):
    """A group's model or one person's, frozen.

    It takes its input shape and its framing from `base`. `card` is the content of its model.json.
    """

    def __init__(
        self, network: nn.Module, labels: Labels, base: Classifier, card: Mapping[str, Any]
    ) -> None:
        name = card.get("participant", GROUP)
        super().__init__(network, labels, base.shape, name=name, framing=base.framing)
        self.card = dict(card)
        self.eval().requires_grad_(False)


class FineTuned(nn.Module):
    """The network that the `paper` method trains: a whole classifier, cut down to `labels`."""

    def __init__(self, model: Classifier, labels: Labels) -> None:
        super().__init__()
        self.model = model
        self._columns = [model.labels.ids.index(id_) for id_ in labels.ids]

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.model(pixels)[:, self._columns]
        return logits


def is_personal(model: Classifier) -> bool:
    """Say whether a model was fitted to one person's answers."""
    return isinstance(model, AlignedClassifier) and model.card["kind"] == PERSON


def logits_of_each(models: Sequence[Classifier], pixels: Tensor) -> list[Tensor]:
    """Return each model's logits. People of one group share one pass through its networks."""
    regressors_by_group, logits = {}, []
    for model in models:
        if isinstance(model, AlignedClassifier) and isinstance(person := model.network, IndivNet):
            if (group := model.card["group_sha256"]) not in regressors_by_group:
                regressors_by_group[group] = person.group.regressors(pixels.to(model.mean.device))
            logits.append(person.log_probs(regressors_by_group[group]).to(pixels.device))
        else:
            logits.append(model(pixels))
    return logits
