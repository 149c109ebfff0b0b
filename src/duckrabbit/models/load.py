"""From the text of a MODEL argument to a network that has been tried."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import nn

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.provenance import library_versions
from duckrabbit.models.aligned.folder import KINDS, read_aligned
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.ensemble import as_ensemble
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.base.label_map_file import read_label_map
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.base.validate import (
    logits_on_dummy,
    require_evaluation,
    switch_to_evaluation,
    try_classifier,
)
from duckrabbit.models.io.folder import BUNDLED, CARD, read_card, read_model, weights_hash
from duckrabbit.models.io.pretrained import LIBRARIES, load_pretrained

DEFAULT_MODEL, DEFAULT_PRIOR = "digits/ensemble", "digits/prior"
DEFAULT_SURROGATE = "digits/surrogate"
DIGIT_SHAPE = (1, 28, 28)
USUAL_SHAPES: tuple[tuple[int, ...], ...] = (DIGIT_SHAPE, (3, 224, 224), (3, 32, 32))

Model = str | Path | nn.Module


def load_model(
    model: Model | Sequence[Model],
    *,
    shape: Sequence[int] | None = None,
    labels: str | Path | LabelMap | None = None,
) -> Classifier:
    """Load a MODEL, frozen, and try it once. Several become one that averages their probabilities.

    A function may return a bare `torch.nn.Module`, whose labels are its output indices. It is
    given images of `shape`, (channels, height, width), or of the first usual shape that it takes.
    `labels` is a label map: a built-in name, a file or a `LabelMap`.
    """
    return as_ensemble(
        load_models(as_list(model), USUAL_SHAPES if shape is None else [shape], labels)
    )


def load_models(
    models: Sequence[Model],
    shapes: Sequence[Sequence[int]],
    labels: str | Path | LabelMap | None = None,
) -> list[Classifier]:
    """Load several models under distinct names. A bare module gets the first shape that works."""
    if not models:
        raise UserError("No model is given. Name one, such as timm/resnet18.a1_in1k.")
    label_map = None if labels is None else read_label_map(labels)
    loaded: list[Classifier] = []
    for number, given in enumerate(models, 1):
        model = _load(given, [loaded[0].shape, *shapes] if loaded else shapes)
        for earlier in loaded:
            if earlier is model or (model.source is not None and earlier.source == model.source):
                raise UserError(f"The model {model.name} is given twice. Give different models.")
            if earlier.name == model.name:  # Scores are stored by name.
                model.name = f"{model.name} ({number})"
        loaded.append(model)
    return (
        loaded if label_map is None else [GroupedClassifier(model, label_map) for model in loaded]
    )


def as_list(models: Model | Sequence[Model]) -> list[Model]:
    """Return one model, or several, as a list."""
    return [models] if isinstance(models, str | Path | nn.Module) else list(models)


def may_be_bare(model: Model) -> bool:
    """Say whether a model might not know the shape of its input."""
    if isinstance(model, nn.Module):
        return not isinstance(model, Classifier)
    return split_function(str(model)) is not None


def _load(model: Model, shapes: Sequence[Sequence[int]]) -> Classifier:
    if isinstance(model, nn.Module):
        loaded = _as_classifier(model, shapes, type(model).__name__)
    elif (function := split_function(str(model))) is not None:
        loaded = _as_classifier(_call(*function), shapes, f"{function[0].name}:{function[1]}")
        loaded.name = f"{function[0].name}:{function[1]}"
        loaded.source = f"{function[0].resolve()}:{function[1]}"
    elif str(model).partition("/")[0] in LIBRARIES and not Path(model, CARD).is_file():
        loaded = load_pretrained(str(model))
    else:
        found = read_named(str(model), "model", exclude=(DEFAULT_PRIOR, DEFAULT_SURROGATE))
        if not isinstance(found, Classifier):
            raise UserError(f"{model} is a prior, not a classifier. Pass it as --prior.")
        loaded = found
    try_classifier(loaded)
    return loaded


def _as_classifier(made: nn.Module, shapes: Sequence[Sequence[int]], name: str) -> Classifier:
    if isinstance(made, Classifier):
        return made
    require_evaluation(made, name)
    errors = []
    for shape in shapes:
        try:
            classes = logits_on_dummy(made, shape, name).shape[1]
        except UserError as error:
            errors.append(error)
        else:
            return Classifier(made, range(classes), shape, name=name)
    raise errors[0]


def bundled_names() -> list[str]:
    """Return the names of the models inside the package."""
    return sorted(card.parent.relative_to(BUNDLED).as_posix() for card in BUNDLED.rglob(CARD))


def describe_model(model: Classifier | Prior) -> dict[str, Any]:
    """Return what a stored file needs in order to find and recognise this model again."""
    return {"name": model.name, "source": model.source, **fingerprint(model)}


def model_source(model: Classifier) -> str:
    """Return the MODEL text from which a worker loads this model."""
    if model.source is None:
        raise UserError(
            f"The model {model.name} exists only in this process, so a cluster's workers cannot "
            "load it. Give it as file.py:function, in a place that they can read."
        )
    return model.source


def fingerprint(model: Classifier | Prior) -> dict[str, Any]:
    """Return what decides a model's answers, wherever it is kept."""
    found: dict[str, Any] = {"weights_sha256": weights_hash(model)}
    if isinstance(model, Classifier):
        found["shape"] = list(model.shape)
    if isinstance(model, GroupedClassifier):
        found["label_map"] = model.label_map.stored()
    return found


def versions_for(models: Sequence[Classifier]) -> dict[str, str]:
    """Return the versions of the libraries that these models' answers depend on."""
    used = {(model.source or "").partition("/")[0] for model in models} & LIBRARIES.keys()
    packages = sorted("transformers" if library == "hf" else library for library in used)
    return library_versions("torch", "numpy", "pillow", *packages)


def split_function(text: str) -> tuple[Path, str] | None:
    """Return the file and the function of `file.py:function`, or None for any other text."""
    file, _, function = text.rpartition(":")
    return (Path(file), function) if file.endswith(".py") else None


def read_named(text: str, kind: str, exclude: Sequence[str] | set[str]) -> Classifier | Prior:
    """Read a bundled model or a model folder. The names in `exclude` are never suggested."""
    bundled = text in bundled_names()
    if not bundled and not Path(text).is_dir():
        choices = [name for name in bundled_names() if name not in exclude]
        forms = "timm/NAME, torchvision/NAME, hf/OWNER/NAME, file.py:function, or "
        own = forms if kind == "model" else ""
        raise UserError(
            f"Unknown {kind} '{text}'. {suggest(text, choices)} "
            f"You can also give {own}a folder that `duckrabbit train` or `align` wrote."
        )
    folder = BUNDLED / text if bundled else Path(text)
    aligned = read_card(folder).get("kind") in KINDS
    model = read_aligned(folder, load_model) if aligned else read_model(folder)
    model.name = text if bundled else Path(text).as_posix()
    model.source = text if bundled else str(Path(text).resolve())
    return model


def _call(file: Path, function: str) -> nn.Module:
    name = f"{file}:{function}"
    spec = importlib.util.spec_from_file_location(f"_duckrabbit_model_{file.stem}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise UserError(f"The model {name} needs the file {file}, which does not exist.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when Python runs a script, the file may import its neighbours.
    sys.path.insert(0, str(file.parent))
    try:
        spec.loader.exec_module(module)
        made = getattr(module, function)()
    except Exception as error:
        raise UserError(
            f"Calling {name} raised {type(error).__name__}: {error}. "
            "The function must take no arguments and return a model."
        ) from error
    finally:
        sys.path.remove(str(file.parent))
    if not isinstance(made, nn.Module):
        raise UserError(
            f"{name} returned a {type(made).__name__}. Return a Classifier or a torch.nn.Module."
        )
    switch_to_evaluation(made, name)
    return made
