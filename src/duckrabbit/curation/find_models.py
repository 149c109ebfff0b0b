"""Find again the models that scored a set."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.io.folder import weights_hash
from duckrabbit.models.load import Model, load_model, load_models, split_function
from duckrabbit.stimuli.stimulus_set import StimulusSet

Entry = Mapping[str, Any]


def model_finder(
    stimuli: StimulusSet, given: Sequence[Model], shape: Sequence[int]
) -> Callable[[Entry], Classifier]:
    """Return what turns an entry of set.json into its model: a `given` one, or from its source."""
    shapes = [shape, *(entry["shape"] for entry in stimuli.info["models"])]
    at_hand = {weights_hash(m): m for m in (load_models(given, shapes) if given else ())}

    def find(entry: Entry) -> Classifier:
        model = at_hand.get(entry["weights_sha256"]) or _from_source(stimuli, entry)
        if "label_map" not in entry or isinstance(model, GroupedClassifier):
            return model
        return GroupedClassifier(model, LabelMap(**entry["label_map"]))

    return find


def _from_source(stimuli: StimulusSet, entry: Entry) -> Classifier:
    cure = "Pass the model that scored the set with --model."
    start = f"Cannot score {stimuli.folder} again with {entry['name']}"
    if entry["source"] is None:
        raise UserError(f"{start}: that model was never saved. {cure}")
    # A set from elsewhere must not get code that came with it run.
    if (function := split_function(entry["source"])) is not None:
        file = function[0]
        if file != file.resolve() or file.is_relative_to(stimuli.folder.resolve()):
            raise UserError(f"{start}: a set may not ask for {file} to be run. {cure}")
    try:
        model = load_model(entry["source"], shape=entry["shape"])
    except UserError as error:
        reason = str(error).split(". ")[0]
        raise UserError(f"{start}: it no longer loads ({reason}). {cure}") from None
    if weights_hash(model) != entry["weights_sha256"]:
        raise UserError(f"{start}: the weights in {entry['source']} have changed. {cure}")
    return model
