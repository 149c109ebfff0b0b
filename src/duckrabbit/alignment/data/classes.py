"""Matching the labels in a trial table to a model's classes."""

import json
from collections.abc import Iterable
from contextlib import suppress

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.core.ordering import natural_key
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.label_map import GroupedClassifier
from duckrabbit.models.base.label_map_file import BUILT_IN, read_label_map

# A model with more classes than this is cut down to those that the trials name.
MOST_CLASSES = 100


def labels_in(rows: pd.DataFrame) -> list[str]:
    """Return every label that was chosen or offered."""
    offered = (label for offer in rows["offer"].unique() for label in json.loads(offer or "[]"))
    return sorted({*rows["response"].unique(), *offered}, key=natural_key)


def with_fitting_map(model: Classifier, texts: list[str]) -> Classifier:
    """Pool a model's many classes by a built-in label map, if that has all the trials' labels."""
    if isinstance(model, GroupedClassifier) or len(model.labels) <= MOST_CLASSES:
        return model
    for path in sorted(BUILT_IN.glob("*.yaml")):
        label_map = read_label_map(path.stem)
        if {text.casefold() for text in texts} <= set(label_map.groups):
            with suppress(UserError):
                return GroupedClassifier(model, label_map)
    return model


def match_classes(texts: Iterable[str], model: Classifier) -> dict[str, str]:
    """Return the model's id of each label that it knows.

    A number is a class's position only if there are as many labels as classes. Otherwise the
    columns of a count matrix would pass for the first few classes of any model.
    """
    texts, labels, found = list(texts), model.labels, {}
    for text in texts:
        named = not text.isdecimal() or text in (*labels.ids, *labels.names)
        if named or len(texts) == len(labels):
            with suppress(UserError):
                found[text] = resolve_class(text, labels, model.name)
    return found


def answerable(labels: Labels, used: Iterable[str]) -> Labels:
    """Return the classes that the aligned models will have."""
    if len(labels) <= MOST_CLASSES:
        return labels
    wanted = set(used)
    kept = [pair for pair in zip(labels.ids, labels.names, strict=True) if pair[0] in wanted]
    return Labels(*map(tuple, zip(*kept, strict=True)))
