"""Loading the base model, and the panel of auxiliary networks.

A fit freezes these networks, adds hooks to them and moves them between devices. So a network that
the user gives as an object is copied first.
"""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.models import load
from duckrabbit.models.aligned.in_memory import private_copy, without_label_map
from duckrabbit.models.aligned.model import is_personal
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.io.folder import weights_hash

AUTO, DIGIT_PANEL = "auto", "digits/panel"


def load_base(
    model: load.Model, shapes: Sequence[Sequence[int]], labels: str | Path | LabelMap | None
) -> Classifier:
    """Load the base model. A bare module gets the first of the input `shapes` that it accepts."""
    (base,) = load.load_models([_copied(model)], shapes, labels)
    if is_personal(base):
        raise UserError(f"{base.name} is one person's model. Start from their `group` instead.")
    return base


def load_panel(
    panel: load.Model | Sequence[load.Model], base: Classifier, labels: Labels
) -> list[Classifier]:
    """Load the panel, under the base model's label map if it needs one.

    `AUTO` means the bundled panel for a model of digits, and no panel for any other.
    """
    if panel == AUTO:
        panel = [DIGIT_PANEL] if is_digit_model(base, labels) and base.source != DIGIT_PANEL else []
    given = [_copied(model) for model in load.as_list(panel)]
    models: list[Classifier] = []
    for model in load.load_models(given, [base.shape]) if given else ():
        if isinstance(base, GroupedClassifier) and not set(labels.ids) <= set(model.labels.ids):
            model = GroupedClassifier(model, base.label_map)
        if missing := [id_ for id_ in labels.ids if id_ not in model.labels.ids]:
            raise UserError(
                f"{model.name} has no class '{missing[0]}'. A panel needs the base model's classes."
            )
        models.append(model)
    return models


def is_digit_model(model: Classifier, labels: Labels) -> bool:
    """Say whether a model takes MNIST's images, and is to answer with the ten digits."""
    return model.shape == load.DIGIT_SHAPE and labels.ids == DIGITS


def _copied(model: load.Model) -> load.Model:
    """Copy a model object. One that has changed since loading counts as existing only in memory."""
    if not isinstance(model, nn.Module):
        return model
    copied = private_copy(model)
    if isinstance(copied, Classifier) and not _source_still_gives(copied):
        copied.source = without_label_map(copied).source = None
    return copied


def _source_still_gives(model: Classifier) -> bool:
    if model.source is None:
        return False
    try:
        loaded = load.load_model(model.source, shape=model.shape)
    except UserError:  # Its folder or file is gone.
        return False
    model = without_label_map(model)
    same_form = (loaded.labels, loaded.shape) == (model.labels, model.shape)
    return same_form and weights_hash(loaded) == weights_hash(model)
