"""ImageNet's classes. They are keyed by WordNet id, so that the models of all libraries agree."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from duckrabbit.core.labels import Labels

# WordNet gives each of these the same first name as another class, which would confuse people.
_DISTINCT_NAMES = {
    "n02012849": "crane (bird)",
    "n03126707": "crane (machine)",
    "n03710637": "maillot (tights)",
    "n03710721": "maillot (swimsuit)",
    "n02113186": "Cardigan Welsh corgi",
}
# Libraries respell a few of the 1,000 names, as in "crane bird", so not all can be matched.
_FEWEST_MATCHING_NAMES = 950


@cache
def imagenet_labels() -> Labels:
    """Return the 1,000 classes in their usual order, each with its first name in WordNet."""
    return _wordnet_labels(_timm_class_list().label_names())


def labels_from_names(names: Iterable[str]) -> Labels:
    """Make labels from the class names that a checkpoint states.

    ImageNet's classes get their WordNet ids. Other classes have their names as ids or, if some
    names repeat, their output indices.
    """
    names = tuple(names)
    if all(map(_is_wordnet_id, names)):
        return _wordnet_labels(names)
    if _are_imagenet_names(names):
        return imagenet_labels()
    are_distinct = len(set(names)) == len(names)
    return Labels(names if are_distinct else tuple(map(str, range(len(names)))), names)


def synonyms(id_: str) -> list[str]:
    """Return all of WordNet's names for an id such as n01440764. Any other id has none."""
    if not _is_wordnet_id(id_):
        return []
    try:
        return str(_timm_class_list().label_name_to_description(id_)).split(", ")
    except KeyError:  # The id is not among those of ImageNet-21k.
        return []


def _is_wordnet_id(text: str) -> bool:
    return re.fullmatch(r"n\d{8}", text) is not None


def _wordnet_labels(ids: Sequence[str]) -> Labels:
    """Give each WordNet id its first name. An unknown id serves as its own name."""
    names = (_DISTINCT_NAMES.get(id_) or next(iter(synonyms(id_)), id_) for id_ in ids)
    return Labels(tuple(ids), tuple(names))


def _are_imagenet_names(names: Sequence[str]) -> bool:
    """Say whether these are the names of ImageNet's classes, in the usual order."""
    if len(names) != 1000:
        return False
    matching = sum(
        _first_name(name) in map(_first_name, synonyms(id_))
        for id_, name in zip(imagenet_labels().ids, names, strict=True)
    )
    return matching >= _FEWEST_MATCHING_NAMES


def _first_name(names: str) -> str:
    return names.split(",")[0].strip().casefold().replace("_", " ")


@cache
def _timm_class_list() -> Any:
    # Importing timm takes seconds, which work on digits should not have to pay.
    from timm.data.imagenet_info import ImageNetInfo

    return ImageNetInfo()
