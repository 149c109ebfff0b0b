"""Observers who look at each image through a network."""

from collections.abc import Sequence

import numpy as np

from duckrabbit.design.conditions.items import Item
from duckrabbit.design.conditions.stimulus_selection import grouped
from duckrabbit.design.study import Study
from duckrabbit.models.load import Model, load_model
from duckrabbit.observers.observer import Chances, Observer
from duckrabbit.observers.softmax import scored_observer
from duckrabbit.stimuli.images import read_png, shape_of


def network_observer(model: Model, study: Study) -> Observer:
    """Return an observer that scores each image with `model` when it first meets it."""
    classifier = load_model(model, shape=shape_of(read_png(study.stimuli[0].path)))

    def score(items: Sequence[Item]) -> Chances:
        images = [read_png(item.path) for item in items]
        scores = np.empty((len(images), len(classifier.labels)))
        for alike in grouped(range(len(images)), lambda index: images[index].shape):
            scores[alike] = classifier.probabilities(np.stack([images[index] for index in alike]))
        return scores

    return scored_observer(classifier.name, classifier.labels.ids, score)
