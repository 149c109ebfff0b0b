"""Combine several classifiers into one that averages their probabilities."""

from collections.abc import Sequence

from torch import Tensor, nn

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import Classifier, log_mean


def as_ensemble(models: Sequence[Classifier]) -> Classifier:
    """Return a classifier whose probabilities are the mean of these models' probabilities.

    It has the first model's label order, input shape and framing. One model is returned as it is.
    """
    first = models[0]
    if len(models) == 1:
        return first
    require_same_labels(models)
    name = " + ".join(model.name for model in models)
    network = _MatchedByLabel(models)
    ensemble = Classifier(network, first.labels, first.shape, name=name, framing=first.framing)
    # `.eval()` would also reach into the members, which may be the user's own objects.
    ensemble.training = network.training = network.members.training = False
    return ensemble


def require_same_labels(models: Sequence[Classifier]) -> None:
    """Refuse models that have different classes. The order of the classes may differ."""
    for model in models:
        if set(model.labels.ids) != set(models[0].labels.ids):
            raise UserError(
                f"{models[0].name} and {model.name} have different labels, so their "
                "probabilities cannot be averaged. Give models with the same classes."
            )


class _MatchedByLabel(nn.Module):
    """Like `Ensemble`, but each member's outputs are first put into the first member's order."""

    def __init__(self, members: Sequence[Classifier]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.orders = []
        for member in members:
            column_of = {id_: column for column, id_ in enumerate(member.labels.ids)}
            self.orders.append([column_of[id_] for id_ in members[0].labels.ids])

    def forward(self, pixels: Tensor) -> Tensor:
        pairs = zip(self.members, self.orders, strict=True)
        return log_mean([member(pixels).log_softmax(1)[:, order] for member, order in pairs])
