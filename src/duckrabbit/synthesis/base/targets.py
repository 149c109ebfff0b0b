"""Which classes or pairs to aim at, and how many stimuli each gets."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise, permutations

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import stream
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.models.base.classifier import Classifier

Pair = tuple[str, str]
Targets = str | int | Iterable[object]
MOST_DEFAULT_CLASSES = 50


def resolve_classes(targets: Targets | None, model: Classifier) -> list[str]:
    """Turn `3,5` or `tabby,n01440764` into label ids. With no targets, take every class."""
    if targets is None:
        return list(model.labels.ids)
    classes: list[str] = []
    for item in split_targets(targets):
        if len(item) != 1 or not item[0]:
            raise UserError(
                f"The target '{':'.join(item)}' is not one class, and this method aims at one. "
                "List classes as 3,5 or cat,dog."
            )
        if (label := resolve_class(item[0], model.labels, model.name)) in classes:
            raise UserError(f"The target {item[0]} is listed twice. List each class once.")
        classes.append(label)
    return classes


def resolve_pairs(
    targets: Targets | None,
    first: Classifier,
    second: Classifier,
    *,
    ordered: bool,
    count: int | None = None,
    seed: int = 0,
) -> list[Pair]:
    """Turn `3:5,4:9`, or `3,5,8` for every pair among those classes, into pairs of label ids.

    With no targets, take every pair of the classes that the models share. If those are very many,
    draw `count` pairs at random. `ordered` says whether 3:5 differs from 5:3.
    """
    all_pairs = permutations if ordered else combinations
    if targets is None:
        shared = [label for label in first.labels.ids if label in second.labels.ids]
        if count and len(shared) > MOST_DEFAULT_CLASSES:
            pairs = list(all_pairs(shared, 2)) if len(shared) <= 1000 else list(pairwise(shared))
            return [pairs[n] for n in sorted(stream(seed, "pairs").permutation(len(pairs))[:count])]
        if not 2 <= len(shared) <= MOST_DEFAULT_CLASSES:
            raise UserError(
                f"The models have {len(shared)} classes in common, so there is no default set of "
                'pairs. Name them, as in `targets="3:5,4:9"`, or give `count=`.'
            )
        return list(all_pairs(shared, 2))
    items = split_targets(targets)
    if len(items) > 1 and all(len(item) == 1 for item in items):
        items = [(a, b) for (a,), (b,) in all_pairs(items, 2)]
    pairs = []
    for item in items:
        if len(item) != 2 or not all(item):
            raise UserError(
                f"The target '{':'.join(item)}' is not a pair of classes. Write pairs as 3:5,4:9, "
                "or list classes as 3,5,8 for every pair among them."
            )
        a, b = (
            resolve_class(item[0], first.labels, first.name),
            resolve_class(item[1], second.labels, second.name),
        )
        if a == b:
            raise UserError(
                f"The targets {':'.join(item)} are the same class. "
                "Give two different classes, such as 3:5."
            )
        if (a, b) in pairs or (not ordered and (b, a) in pairs):
            raise UserError(f"The pair {':'.join(item)} is listed twice. List each pair once.")
        pairs.append((a, b))
    return pairs


def split_evenly(count: int, pairs: Sequence[Pair], seed: int) -> dict[Pair, int]:
    """Share `count` out evenly. The seed picks who gets the remainder, so no class is favoured."""
    each, remainder = divmod(count, len(pairs))
    with_extra = set(stream(seed, "remainder").permutation(len(pairs))[:remainder])
    shares = {pair: each + (index in with_extra) for index, pair in enumerate(pairs)}
    return {pair: share for pair, share in shares.items() if share}


def split_targets(targets: Targets) -> list[tuple[str, ...]]:
    """Return each target as a tuple of one or two class names."""
    if isinstance(targets, str) or not isinstance(targets, Iterable):
        targets = str(targets).split(",")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in targets]
    parts = [item if isinstance(item, tuple | list) else str(item).split(":") for item in items]
    return [tuple(str(part).strip() for part in item) for item in parts] or [("",)]
