"""Which stimuli a condition uses, and what one trial is about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.core.seeds import derive_seed
from duckrabbit.design.conditions.items import Item, vocabulary
from duckrabbit.design.config.schema import Select, Task

T = TypeVar("T")
GROUP_SIZE = 5


class DesignFault(Exception):
    """A setting that cannot work. Whoever catches it adds the file and the condition."""


@dataclass(frozen=True)
class Unit:
    """What one trial is about: an image, the views of an object, or the images of a label."""

    items: tuple[Item, ...]

    @property
    def first(self) -> Item:
        return self.items[0]

    @property
    def label(self) -> str:
        return self.first.label


def select_units(
    items: Sequence[Item], select: Select, task: Task, folder: Path, seed: int
) -> tuple[Unit, ...]:
    """Apply `select` key by key. The units keep the manifest's order.

    Where only some may stay, each label and stimulus has a lot of its own that depends on the seed
    alone. Conditions with the same labels therefore keep the same ones.
    """
    kept = _matching(items, select, folder)
    units = _views(kept, task.views)
    drawn = sorted(units, key=lambda unit: derive_seed(seed, "stimulus", unit.first.id))
    if select.labels:
        drawn = _of_some_labels(drawn, select.labels, seed)
    most = select.per_label
    if task.kind == "best_worst":
        most = min(most or len(drawn), task.options or GROUP_SIZE)
    if most:
        drawn = [unit for group in grouped(drawn, lambda u: u.label) for unit in group[:most]]
    if select.count:
        rounds = zip_longest(*grouped(drawn, targets_of))
        drawn = [unit for round_ in rounds for unit in round_ if unit][: select.count]
    staying = {unit.first.id for unit in drawn}
    units = [unit for unit in units if unit.first.id in staying]
    return tuple(_groups(units, task) if task.kind == "best_worst" else units)


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Group by `key`, keeping the order of first appearance."""
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def views_of_objects(items: Sequence[Item]) -> list[list[Item]]:
    """Group views by their object. One mesh may have been given several textures."""
    return grouped(items, lambda i: (*map(i.facts.get, ("set", "object", "family")), i.label))


def _matching(items: Sequence[Item], select: Select, folder: Path) -> list[Item]:
    kept = list(items)
    columns = dict.fromkeys(column for item in items for column in item.facts)
    for column, values in select.where.items():
        if column not in columns:
            raise DesignFault(
                f"select.where names '{column}', but no set has such a column. "
                f"{suggest(column, columns)}"
            )
        present = dict.fromkeys(item.facts[column] for item in items if column in item.facts)
        if absent := [value for value in values if value and value not in present]:
            raise DesignFault(
                f"select.where asks for the {column} '{absent[0]}', which no stimulus has. "
                f"{suggest(absent[0], present)}"
            )
        wanted = {value or None for value in values}
        kept = [item for item in kept if item.facts.get(column) in wanted]
    if select.file:
        listed = _listed_ids(folder / select.file, items)
        kept = [item for item in kept if item.id in listed]
    if not kept:
        raise DesignFault("no stimulus meets all of `select`. Loosen it, or add a set.")
    return kept


def _listed_ids(path: Path, items: Sequence[Item]) -> set[str]:
    if not path.is_file():
        raise DesignFault(
            f"select.file names {path}, which does not exist. List the stimuli there under the "
            "heading `stimulus`, or have `duckrabbit feed` write it from a pre-study."
        )
    ids = read_text_table(path, required=("stimulus",))["stimulus"]
    unknown = ids[~ids.isin([item.id for item in items])]
    if len(unknown):
        raise UserError(
            f"{path}, row {unknown.index[0]}: no set of the study has the stimulus "
            f"'{unknown.iloc[0]}'. Correct or remove the row."
        )
    return set(ids)


def _views(items: Sequence[Item], count: int) -> list[Unit]:
    if count == 1:
        return [Unit((item,)) for item in items]
    if lone := next((item for item in items if "object" not in item.facts), None):
        raise DesignFault(
            f"task.views is {count}, but {lone.id} is no view of an object. Set it to 1, or use "
            "a set that `duckrabbit synth object` made."
        )
    units = []
    for views in views_of_objects(items):
        if len(views) < count:
            raise DesignFault(
                f"task.views is {count}, but the object {views[0].facts['object']} has only "
                f"{len(views)}. Lower it."
            )
        # Zhou & Firestone showed the views of which the model was surest.
        views.sort(key=lambda view: -float(view.facts.get("p_a", 0)))
        units.append(Unit(tuple(views[:count])))
    return units


def _of_some_labels(units: Sequence[Unit], count: int, seed: int) -> list[Unit]:
    """Labels that share a name count as one, and only one of them stays."""
    names, by_name = vocabulary([unit.first for unit in units]), dict[str, str]()
    for unit in sorted(units, key=lambda unit: derive_seed(seed, "label", unit.label)):
        by_name.setdefault(names.get(unit.label, unit.label).casefold(), unit.label)
    labels = set(list(by_name.values())[:count])
    return [unit for unit in units if unit.label in labels]


def targets_of(unit: Unit) -> frozenset[str]:
    """Return the one or two labels that a stimulus was made for."""
    facts = unit.first.facts
    return frozenset({facts.get("target_a", unit.label), facts.get("target_b", "")})


def _groups(units: Sequence[Unit], task: Task) -> list[Unit]:
    groups = [Unit(tuple(u.first for u in group)) for group in grouped(units, lambda u: u.label)]
    if task.foils == "random":
        return groups
    if not (whole := [group for group in groups if len(group.items) > 1]):
        raise DesignFault(
            "no label has two images, so there is no best and worst to choose. Make several "
            "images of each class, or set task.foils to random to add images of other labels."
        )
    return whole
