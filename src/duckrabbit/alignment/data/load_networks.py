"""Loading the base model and the panel."""

import copy
from collections.abc import Sequence
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.models import load
from duckrabbit.models.aligned.model import is_personal
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap

AUTO, DIGIT_PANEL = "auto", "digits/panel"


def load_base(
    model: load.Model, shapes: Sequence[Sequence[int]], labels: str | Path | LabelMap | None
) -> Classifier:
    # The caller's own network is not ours to freeze or to tap.
    (base,) = load.load_models([copy.deepcopy(model)], shapes, labels)
    if is_personal(base):
        raise UserError(f"{base.name} is one person's model. Start from their `group` instead.")
    return base


def load_panel(
    panel: load.Model | Sequence[load.Model], base: Classifier, labels: Labels
) -> list[Classifier]:
    """Load further networks under the base model's label map. Digit models get the bundled ones."""
    if panel == AUTO:
        digits = base.shape == load.DIGIT_SHAPE and labels.ids == DIGITS
        panel = [DIGIT_PANEL] if digits and base.source != DIGIT_PANEL else []
    models = load.load_models(given, [base.shape]) if (given := load.as_list(panel)) else []
    found: list[Classifier] = []
    for model in models:
        if isinstance(base, GroupedClassifier) and not set(labels.ids) <= set(model.labels.ids):
            model = GroupedClassifier(model, base.label_map)
        if lacking := [id_ for id_ in labels.ids if id_ not in model.labels.ids]:
            raise UserError(
                f"{model.name} has no class '{lacking[0]}'. A panel needs the base model's classes."
            )
        found.append(model)
    return found
