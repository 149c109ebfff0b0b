"""ImageNet's classes, keyed by WordNet id, so that every library's models answer alike."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from duckrabbit.core.labels import Labels

# These share their first name with another class, and a participant must know which is meant.
_TOLD_APART = {
    "n02012849": "crane (bird)",
    "n03126707": "crane (machine)",
    "n03710637": "maillot (tights)",
    "n03710721": "maillot (swimsuit)",
    "n02113186": "Cardigan Welsh corgi",
}


@cache
def imagenet_labels() -> Labels:
    """Return the 1,000 classes in their usual order, each named by its first WordNet lemma."""
    return wordnet_labels(_lines("imagenet_synsets.txt"))


def wordnet_labels(ids: Sequence[str]) -> Labels:
    """Name WordNet ids, such as n01440764. Any other id is its own name."""
    names = (_TOLD_APART.get(id_) or next(iter(synonyms(id_)), id_) for id_ in ids)
    return Labels(tuple(ids), tuple(names))


def is_wordnet_id(text: str) -> bool:
    """Say whether `text` has the form of n01440764."""
    return re.fullmatch(r"n\d{8}", text) is not None


def synonyms(id_: str) -> list[str]:
    """Return all of WordNet's names for an id; for any other id, none."""
    return _lemmas().get(id_, []) if is_wordnet_id(id_) else []


def as_imagenet(labels: Labels) -> Labels:
    """Return ImageNet's own labels if these are its classes in its order, else these."""
    if len(labels) != 1000:
        return labels
    usual = imagenet_labels()
    same = sum(
        _first(name) in map(_first, _lemmas()[id_])
        for id_, name in zip(usual.ids, labels.names, strict=True)
    )
    # Libraries respell a few names, such as "crane bird".
    return usual if same >= 950 else labels


def _first(name: str) -> str:
    return name.split(",")[0].strip().casefold().replace("_", " ")


@cache
def _lemmas() -> dict[str, list[str]]:
    rows = (line.split("\t") for line in _lines("imagenet_synset_to_lemma.txt"))
    return {id_: names.split(", ") for id_, names in rows}


def _lines(name: str) -> list[str]:
    # Importing timm for its own reader would take seconds.
    path = metadata.distribution("timm").locate_file(f"timm/data/_info/{name}")
    return Path(str(path)).read_text(encoding="utf-8").splitlines()
