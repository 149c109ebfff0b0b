"""From what a user calls a class to its id."""

from collections import defaultdict
from difflib import get_close_matches
from functools import lru_cache
from pathlib import PurePosixPath

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.labels import Labels
from duckrabbit.models.base.imagenet import synonyms

_MOST_LISTED = 16


def resolve_class(text: str, labels: Labels, owner: str) -> str:
    """Return the id that `text` means: an id, a name, a WordNet synonym, or an output's index.

    Case, hyphens and underscores do not matter.
    """
    found = _named(text, labels) or _index(labels, True).get(_fold(text), [])
    if len(found) > 1:
        names = dict(zip(labels.ids, labels.names, strict=True))
        choices = ", ".join(f"{id_} for '{names[id_]}'" for id_ in found)
        raise UserError(f"{owner} has several classes named '{text}'. Give one id: {choices}.")
    if found:
        return found[0]
    numbered = any(id_.isdecimal() for id_ in labels.ids)
    if text.isdecimal() and not numbered and int(text) < len(labels):
        return labels.ids[int(text)]
    raise UserError(f"{owner} has no class '{text}'. {_suggestions(text, labels)}")


def label_of_folder(name: str, labels: Labels) -> str:
    """Return the one class that the folder of `cat/1.jpg` is named after, or else empty text."""
    found = _named(PurePosixPath(name).parent.name, labels)
    return found[0] if len(found) == 1 else ""


def _named(text: str, labels: Labels) -> list[str]:
    return [text] if text in labels.ids else _index(labels, False).get(_fold(text), [])


def _suggestions(text: str, labels: Labels) -> str:
    if len(labels) <= _MOST_LISTED:
        return suggest(text, labels.names)
    known = _index(labels, True)
    close = [word for word in _index(labels, False) if _fold(text) in word.split()]
    close += get_close_matches(_fold(text), known, 3, 0.75)
    names = dict(zip(labels.ids, labels.names, strict=True))
    offered = list(dict.fromkeys(f"'{names[id_]}'" for word in close for id_ in known[word]))
    guess = f"Did you mean {' or '.join(offered[:5])}? " if offered else ""
    return f"{guess}`duckrabbit labels MODEL` lists all {len(labels):,} classes."


@lru_cache(16)
def _index(labels: Labels, with_synonyms: bool) -> dict[str, list[str]]:
    found = defaultdict(list)
    for id_, name in zip(labels.ids, labels.names, strict=True):
        for word in dict.fromkeys(map(_fold, [name, *(synonyms(id_) if with_synonyms else ())])):
            found[word].append(id_)
    return dict(found)


def _fold(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())
