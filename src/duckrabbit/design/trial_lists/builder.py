"""From a place in a participant's list to the trial itself: its options, images and columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.seeds import derive_seed, stream
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.conditions.items import CARRIED, Item
from duckrabbit.design.conditions.stimulus_selection import Unit
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.trial import Pause, Trial
from duckrabbit.trials.columns import BEFORE

T = TypeVar("T")
Fields = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Entry:
    """A unit under a condition. `rank` is its place among the condition's units."""

    condition: Condition
    unit: Unit
    rank: int = 0
    practice: bool = False
    catch: bool = False
    repeat: bool = False


class Dealer:
    """Makes one participant's trials. `turn` counts the earlier slots of their cell."""

    def __init__(self, study: Study, slot: int, turn: int, random: np.random.Generator) -> None:
        self._study, self._slot, self._turn, self._random = study, slot, turn, random
        self._drawn: dict[tuple[int, str, bool], Any] = {}
        self._examples: dict[tuple[int, str], tuple[str, ...]] = {}

    def trial(self, number: int, entry: Entry, pause: Pause) -> Trial:
        condition, item = entry.condition, entry.unit.first
        fields = _KINDS[condition.task.kind](self, entry)
        # With one factor, `condition` says it all.
        columns: Fields = dict(condition.levels) if len(condition.levels) > 1 else {}
        columns |= {"condition": condition.name} if condition.levels else {}
        columns |= {"block": condition.block} if condition.block else {}
        if self._study.file.pairs:
            columns |= {"condition": BEFORE, "round": 1, "partner": "", "assigned_target": ""}
        columns |= fields.pop("columns", {})
        if condition.task.kind != "best_worst":
            columns |= {c: item.facts[c] for c in CARRIED if c in item.facts and c not in columns}
        return Trial(
            **{"stimulus": item.id, **fields},
            number=number,
            kind=condition.task.kind,
            part=condition.index,
            confidence=condition.task.confidence or 0,
            timed=condition.trials.respond_within_ms is not None,
            pause=pause,
            practice=entry.practice,
            catch=entry.catch,
            repeat=entry.repeat,
            columns=columns,
        )

    def _label(self, entry: Entry) -> Fields:
        condition, item = entry.condition, entry.unit.first
        foils = condition.foil_labels(item)
        if not condition.offers_every_label:
            count = condition.option_count(entry.unit if item.source else condition.units[0])
            foils = self._once(entry, lambda: self._draw(foils, count - 1))
        barred = condition.original(item) if condition.task.forbid_original else ""
        labels = self._placed(condition, [label for label in (item.label, barred, *foils) if label])
        options = tuple(label for label in labels if label != barred)
        names = tuple(map(condition.name_of, options))
        fields = {"views": _ids(entry.unit.items), "options": options}
        if names != options:
            fields["names"] = names
        columns = {c: item.facts[c] for c in ("machine_label", "true_label") if c in item.facts}
        # Accuracy and the guidance outcomes mean something only where every label could be chosen.
        if condition.offers_every_label and not barred:
            targets = {c: item.facts[c] for c in ("target_a", "target_b") if c in item.facts}
            columns |= targets if set(targets.values()) <= set(options) else {}
        fair = condition.offers_every_label and columns.get("true_label") in options
        if len(columns.keys() & {"machine_label", "true_label"}) == 2 and not fair:
            columns["original_label"] = columns.pop("true_label")
        elif "true_label" not in columns and item.original:
            columns["original_label"] = item.original
        more: Fields = {"columns": columns}
        if condition.task.examples:
            more["pictures"] = tuple(self._photographs(condition, label) for label in options)
        if barred:
            pictures = self._photographs(condition, barred)
            more["forbidden"] = labels.index(barred), condition.name_of(barred), pictures
        return fields | more

    def _image(self, entry: Entry) -> Fields:
        condition, item = entry.condition, entry.unit.first
        count = condition.option_count(entry.unit if item.source else condition.units[0])

        def one_image_a_label() -> list[Item]:
            return [
                self._draw(condition.by_label[label], 1)[0].first
                for label in self._draw(condition.foil_labels(item), count - 1)
            ]

        options = self._placed(condition, _ids([item, *self._once(entry, one_image_a_label)]))
        fields = self._prompted(condition, item.label)
        fields["columns"][_key_column(item)] = item.id
        return fields | {"options": tuple(options)}

    def _yes_no(self, entry: Entry) -> Fields:
        condition, item = entry.condition, entry.unit.first
        fields: Fields = {"columns": {} if item.source else {"true_label": item.label}}
        if condition.asks_about_a_label:
            # Half of the stimuli come with their own label, and for the next person the other half.
            own = self._once(entry, lambda: self._own_label_is_due(entry))
            foil = self._once(entry, lambda: self._draw(condition.foil_labels(item), 1), "foil")
            fields = self._prompted(condition, item.label if own else foil[0])
            fields["columns"][_key_column(item)] = "yes" if own else "no"
        return fields | {"views": _ids(entry.unit.items), "options": ("yes", "no")}

    def _own_label_is_due(self, entry: Entry) -> bool:
        if entry.catch or entry.practice:
            return bool(self._random.integers(2))
        condition, size = entry.condition, len(entry.condition.units)
        place = int(_places_on_ring(self._study.file.seed, size)[entry.rank])
        # It changes with each lap of the ring, which is each time that the stimulus is dealt.
        dealt = self._turn * self._study.per_participant(condition)
        lap = (dealt + (place - dealt) % size) // size
        return bool((place + lap) % 2)

    def _best_worst(self, entry: Entry) -> Fields:
        condition, unit = entry.condition, entry.unit
        fillers: list[Item] = []
        if lacking := condition.option_count(unit) - len(unit.items):
            others = [i for other in condition.units if other is not unit for i in other.items]
            fillers = self._once(entry, lambda: self._draw(others, lacking))
        options = tuple(self._placed(condition, _ids([*unit.items, *fillers])))
        name = condition.name_of(unit.label)
        alike = sum(condition.name_of(other.label) == name for other in condition.units)
        stimulus = name if alike == 1 else f"{name} ({unit.label})"
        return self._prompted(condition, unit.label) | {"stimulus": stimulus, "options": options}

    def _free_labels(self, entry: Entry) -> Fields:
        return {"views": _ids(entry.unit.items), "texts": entry.condition.task.answers}

    def _prompted(self, condition: Condition, label: str) -> Fields:
        return {
            "prompt": condition.name_of(label),
            "examples": self._photographs(condition, label),
            "columns": {"prompt_label": label},
        }

    def _photographs(self, condition: Condition, label: str) -> tuple[str, ...]:
        """A person sees the same photographs whenever a label comes up."""
        if not (count := condition.task.examples):
            return ()
        if (key := (condition.index, label)) not in self._examples:
            found = condition.examples[label]
            order = stream(self._study.file.seed, "examples", self._slot, label)
            self._examples[key] = _ids([found[n] for n in order.permutation(len(found))[:count]])
        return self._examples[key]

    def _placed(self, condition: Condition, options: Sequence[str]) -> list[str]:
        """Order the options so that nothing tells which is the machine's."""
        default = "fixed" if condition.offers_every_label else "per_trial"
        match condition.task.positions or default:
            case "per_trial":
                return self._draw(options, len(options))
            case "per_participant":
                seed = self._study.file.seed
                lots = {
                    o: derive_seed(seed, "place", self._slot, condition.name_of(o)) for o in options
                }
                return sorted(options, key=lots.__getitem__)
        if condition.offers_every_label:
            # Only a forbidden label can be outside the pool.
            return sorted(options, key=lambda label: condition.place_of(label) or 0)
        return sorted(options, key=condition.name_of)

    def _draw(self, things: Sequence[T], count: int) -> list[T]:
        return [things[index] for index in self._random.permutation(len(things))[:count]]

    def _once(self, entry: Entry, draw: Callable[[], T], what: str = "") -> T:
        """A repeated trial offers what its first showing did."""
        key = entry.condition.index, what + entry.unit.first.id, entry.practice
        if key not in self._drawn:
            self._drawn[key] = draw()
        drawn: T = self._drawn[key]
        return drawn


_KINDS: dict[str, Callable[[Dealer, Entry], Fields]] = {
    "label": Dealer._label,
    "image": Dealer._image,
    "yes_no": Dealer._yes_no,
    "best_worst": Dealer._best_worst,
    "free_labels": Dealer._free_labels,
}


@lru_cache(maxsize=16)
def ring(seed: int, size: int) -> NDArray[np.int64]:
    """Return the shuffled order in which a condition's units are dealt, lap after lap."""
    return stream(seed, "ring", size).permutation(size)


@lru_cache(maxsize=16)
def _places_on_ring(seed: int, size: int) -> NDArray[np.int64]:
    return np.argsort(ring(seed, size))


def _ids(items: Sequence[Item]) -> tuple[str, ...]:
    return tuple(item.id for item in items)


def _key_column(item: Item) -> str:
    return "machine_label" if "machine_label" in item.facts else "true_label"
