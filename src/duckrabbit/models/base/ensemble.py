"""Several models as one."""

from collections.abc import Sequence

from torch import Tensor, nn

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import Classifier, log_mean


class _Members(nn.Module):
    def __init__(self, members: Sequence[Classifier]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        places = [{id_: n for n, id_ in enumerate(member.labels.ids)} for member in members]
        self.orders = [[place[id_] for id_ in members[0].labels.ids] for place in places]

    def forward(self, pixels: Tensor) -> Tensor:
        pairs = zip(self.members, self.orders, strict=True)
        return log_mean([member(pixels).log_softmax(1)[:, order] for member, order in pairs])


def as_ensemble(models: Sequence[Classifier]) -> Classifier:
    """Return the model whose probabilities are the mean of these, in the first one's terms."""
    first = models[0]
    if len(models) == 1:
        return first
    require_same_labels(models)
    name = " + ".join(model.name for model in models)
    together = Classifier(
        _Members(models), first.labels, first.shape, name=name, framing=first.framing
    )
    return together.eval()


def require_same_labels(models: Sequence[Classifier]) -> None:
    """Refuse models that cannot vote together. The order of their classes may differ."""
    for model in models:
        if set(model.labels.ids) != set(models[0].labels.ids):
            raise UserError(
                f"{models[0].name} and {model.name} have different labels, so they cannot vote "
                "together. Give models with the same classes."
            )
