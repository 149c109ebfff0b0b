"""Simulated observers that look at each image through a network."""

from duckrabbit.design.study import Study
from duckrabbit.models.load import Model, load_model
from duckrabbit.observers.custom import CustomObserver, function_observer
from duckrabbit.observers.observer import Observer
from duckrabbit.stimuli.images import read_png, shape_of


def network_observer(model: Model, study: Study) -> Observer:
    """Return an observer that answers from the probabilities of `model`.

    A bare torch module does not state its input shape, so it gets that of the study's stimuli.
    """
    classifier = load_model(model, shape=shape_of(read_png(study.stimuli[0].path)))
    return function_observer(
        CustomObserver(classifier.probabilities, classifier.labels.ids, name=classifier.name)
    )
