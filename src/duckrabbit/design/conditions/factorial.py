"""From the factors of a study file to its conditions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from duckrabbit.core.errors import UserError
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.conditions.errors import require_runnable
from duckrabbit.design.conditions.foils import (
    Names,
    distinct,
    label_id,
    ranked_by_model,
    read_foil_file,
    renamed,
)
from duckrabbit.design.conditions.items import Item, labelled_images, vocabulary
from duckrabbit.design.conditions.stimulus_selection import DesignFault, Unit, grouped, select_units
from duckrabbit.design.config.base import Section
from duckrabbit.design.config.schema import FILE_NAME, MOST_OPTIONS, StudyFile, Task

S = TypeVar("S", bound=Section)
MOST_CONDITIONS = 256


def cross(
    folder: Path, file: StudyFile, items: Sequence[Item], *, with_foils: bool = True
) -> tuple[Condition, ...]:
    """Return a condition for each combination of levels, or refuse one that cannot run.

    Without `with_foils`, the foils are neither read nor checked, so that they can be proposed.
    """
    combinations = list(product(*(factor.levels for factor in file.factors.values())))
    if len(combinations) > MOST_CONDITIONS:
        raise UserError(
            f"{folder / FILE_NAME}: the factors give {len(combinations)} conditions, and at most "
            f"{MOST_CONDITIONS} can be run. Remove a factor or some levels."
        )
    conditions = []
    photographs: dict[str, list[Item]] = {}
    for index, combination in enumerate(combinations):
        levels = dict(zip(file.factors, combination, strict=True))
        try:
            condition = _condition(index, levels, folder, file, items)
            if with_foils:
                condition = replace(
                    condition,
                    given_foils=_given_foils(condition, folder),
                    examples=_examples(condition, folder, photographs),
                )
                require_runnable(condition, file, folder)
        except DesignFault as fault:
            which = f", condition '{' / '.join(combination)}'" if combination else ""
            raise UserError(f"{folder / FILE_NAME}{which}: {fault}") from None
        conditions.append(condition)
    return tuple(conditions)


def _condition(
    index: int, levels: Mapping[str, str], folder: Path, file: StudyFile, items: Sequence[Item]
) -> Condition:
    chosen = [file.factors[factor].levels[level] for factor, level in levels.items()]
    task = _overridden(file.task, [level.task for level in chosen], "task")
    select = _overridden(file.select, [level.select for level in chosen], "select")
    units = select_units(items, select, task, folder, file.seed)
    earlier = vocabulary([unit.first for unit in units])
    names = renamed(earlier, {**(task.labels or {}), **file.names} | _own_names(task))

    def joined(vary: str) -> str:
        return " / ".join(level for f, level in levels.items() if file.factors[f].vary == vary)

    return Condition(
        index=index,
        levels=levels,
        cell=joined("between") or "all",
        block=joined("blocks"),
        instructions="\n\n".join(level.instructions for level in chosen if level.instructions),
        task=task,
        trials=_overridden(file.trials, [level.trials for level in chosen], "trials"),
        units=units,
        pool=tuple(_pool(units, task, names, earlier)),
        names=names,
    )


def _overridden(base: S, changes: Sequence[S], section: str) -> S:
    update: dict[str, Any] = {}
    for change in changes:
        for key in change.model_fields_set:
            value = getattr(change, key)
            if key == "where":
                value = update.get(key, getattr(base, key)) | value
            elif update.get(key, value) != value:
                raise DesignFault(f"two factors set {section}.{key}. Leave it to one of them.")
            update[key] = value
    return base.model_copy(update=update)


def _own_names(task: Task) -> dict[str, str | None]:
    return {label: name for label, name in (task.labels or {}).items() if name}


def _pool(units: Sequence[Unit], task: Task, names: Names, earlier: Names) -> list[str]:
    if task.kind in ("image", "best_worst"):
        return list(dict.fromkeys(unit.label for unit in units))
    if task.foils == "list":
        if not task.foil_list:
            raise DesignFault("task.foils is list, but there is no task.foil_list. Add one.")
        return [label_id(text, names, earlier) for text in task.foil_list]
    if task.labels:
        return [label_id(text, names, earlier) for text in task.labels]
    return labels_of([unit.first for unit in units], names)


def labels_of(items: Sequence[Item], names: Mapping[str, str]) -> list[str]:
    """Return the distinct labels of some stimuli, with their targets if there is room, by name."""
    own = {item.label for item in items}
    targets = {item.facts.get(column, "") for item in items for column in ("target_a", "target_b")}
    labels = own | targets if len((own | targets) - {""}) <= MOST_OPTIONS else own
    return by_name(labels - {""}, names)


def by_name(labels: Iterable[str], names: Names) -> list[str]:
    """Sort labels alphabetically, with 2 before 10."""
    return sorted(labels, key=lambda label: (_in_order(names.get(label, label)), label))


def _in_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold())


def _given_foils(condition: Condition, folder: Path) -> dict[str, list[str]]:
    task, items = condition.task, [unit.first for unit in condition.units]
    if task.kind not in ("label", "yes_no") or task.foils not in ("runner_up", "competitive"):
        return {}

    def ranked() -> Iterator[tuple[Item, list[str]]]:
        if task.foils == "runner_up":
            # Spare ones, since some will share a name or be the original label.
            yield from ((item, ranked_by_model(item)[: 2 * MOST_OPTIONS]) for item in items)
        else:
            listed = read_foil_file(folder / task.foil_file, items, condition.names)
            yield from ((item, listed[item.id]) for item in items)

    count = task.options or (2 if task.foils == "runner_up" else MOST_OPTIONS)
    foils = {}
    for item, labels in ranked():
        unlike = [item.label, condition.original(item) if task.forbid_original else ""]
        foils[item.id] = distinct(labels, condition.names, unlike=unlike)[: count - 1]
    return foils


def _examples(
    condition: Condition, folder: Path, read: dict[str, list[Item]]
) -> dict[str, list[Item]]:
    """A sub-folder is named by a label's id or by its name."""
    if not condition.task.examples:
        return {}
    place = condition.task.examples_folder
    if place not in read:
        role = "example" if place == "examples" else f"example/{place}"
        read[place] = labelled_images(folder / place, role, (".png", ".jpg", ".jpeg"))
    found = {group[0].label: group for group in grouped(read[place], lambda item: item.label)}
    by_label = {id_: found.get(id_) or found.get(name) for id_, name in condition.names.items()}
    return {label: photographs for label, photographs in by_label.items() if photographs}
