"""Published checkpoints: `timm/NAME`, `torchvision/NAME` and `hf/OWNER/NAME`.

Each brings its own input size, cropping, normalisation and labels.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import torch

from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.imagenet import as_imagenet, is_wordnet_id, wordnet_labels
from duckrabbit.stimuli.convert import Framing


def load_pretrained(text: str) -> Classifier:
    """Load a checkpoint, downloading it into its library's cache if it is not there yet."""
    library, _, name = text.partition("/")
    with fetching(text):
        model = LIBRARIES[library](name)
    model.name = model.source = text
    model.to(memory_format=torch.channels_last)
    return model.eval().requires_grad_(False)


@contextmanager
def fetching(text: str) -> Iterator[None]:
    """Turn whatever goes wrong while a checkpoint is loaded into one message."""
    try:
        # Building draws throw-away weights, which must not advance the caller's generator.
        with torch.random.fork_rng(devices=[]):
            yield
    except UserError:
        raise
    except Exception as error:
        reason = (str(error).strip().splitlines() or [""])[0][:300]
        raise UserError(
            f"Cannot load {text} ({type(error).__name__}: {reason}). Check that it names an image "
            "classifier, and the connection: the weights are downloaded on first use."
        ) from error


def require_in_timm(name: str) -> None:
    """Refuse a name for which timm has no weights."""
    import timm

    known = timm.list_pretrained()
    if name not in known and not any(full.startswith(f"{name}.") for full in known):
        raise _unknown("timm", name, known, "timm.list_pretrained()")


def _timm(name: str) -> Classifier:
    import timm

    require_in_timm(name)
    return _from_timm(timm.create_model(name, pretrained=True))


def _from_timm(network: Any) -> Classifier:
    """Wrap a timm network as its `pretrained_cfg` says."""
    from timm.data.config import resolve_model_data_config
    from timm.data.imagenet_info import ImageNetInfo, infer_imagenet_subset

    if not network.num_classes:
        raise UserError("That timm checkpoint has no classifier. Give one that ends in _in1k.")
    data = resolve_model_data_config(network)  # type: ignore[no-untyped-call]
    ids, subset = network.pretrained_cfg.get("label_names"), infer_imagenet_subset(network)
    if not ids and subset:
        ids = ImageNetInfo(subset).label_names()  # type: ignore[no-untyped-call]
    labels = _labels(ids) if ids else Labels.of(range(network.num_classes))
    framing = Framing(data["crop_pct"], data["interpolation"], data["crop_mode"] == "squash")
    return Classifier(
        network, labels, data["input_size"], mean=data["mean"], std=data["std"], framing=framing
    )


def _torchvision(name: str) -> Classifier:
    from torchvision import models

    architecture, _, version = name.partition(".")
    known = models.list_models(models)
    if architecture not in known:
        raise _unknown("torchvision", architecture, known, "torchvision.models.list_models()")
    versions = models.get_model_weights(architecture).__members__
    if version and version.upper() not in versions:
        raise UserError(
            f"torchvision's {architecture} has no weights '{version}'. "
            f"Choose from: {', '.join(versions)}."
        )
    weights = versions[version.upper() or "DEFAULT"]
    network = models.get_model(architecture, weights=weights)
    steps = weights.transforms()
    side = steps.crop_size[0]
    framing = Framing(side / steps.resize_size[0], steps.interpolation.value)
    labels = _labels(weights.meta["categories"])
    return Classifier(
        network, labels, (3, side, side), mean=steps.mean, std=steps.std, framing=framing
    )


def _transformers(name: str) -> Classifier:
    from duckrabbit.models.io.transformers_models import load_transformers

    return load_transformers(name, _labels)


LIBRARIES: dict[str, Callable[[str], Classifier]] = {
    "timm": _timm,
    "torchvision": _torchvision,
    "hf": _transformers,
}


def _labels(names: Iterable[str]) -> Labels:
    """Key classes by WordNet id where they are ImageNet's, else by name, else by index."""
    names = tuple(names)
    if all(map(is_wordnet_id, names)):
        return wordnet_labels(names)
    ids = names if len(set(names)) == len(names) else tuple(map(str, range(len(names))))
    return as_imagenet(Labels(ids, names))


def _unknown(library: str, name: str, known: Iterable[str], listing: str) -> UserError:
    close = " or ".join(f"{library}/{found}" for found in get_close_matches(name, list(known)))
    guess = f"Did you mean {close}? " if close else ""
    return UserError(f"{library} has no pretrained model '{name}'. {guess}{listing} lists them.")
