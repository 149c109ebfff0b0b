"""One cell of the design: a level of each factor, with the settings and stimuli that follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from duckrabbit.design.conditions.foils import distinct
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.conditions.stimulus_selection import GROUP_SIZE, Unit, grouped
from duckrabbit.design.config.schema import Task, Trials

LABEL = "{label}"
_QUESTIONS = {
    ("label", "own"): "What is this?",
    ("label", "machine"): "Which label did the machine give?",
    ("image", "own"): "Which image looks most like “{label}”?",
    ("image", "machine"): "Which image did the machine call “{label}”?",
    ("yes_no", "own"): "Is this “{label}”?",
    ("yes_no", "machine"): "Did the machine call this “{label}”?",
    ("best_worst", "own"): "Which image looks most like “{label}”?",
    ("best_worst", "machine"): "Which image would a machine most surely call “{label}”?",
    ("free_labels", "own"): "What could this be?",
    ("free_labels", "machine"): "What might a machine call this?",
}


@dataclass(frozen=True, eq=False)
class Condition:
    """`cell` joins the levels that vary between participants, and `block` those that are blocked.

    `pool` holds the labels that random foils come from, `names` the name of every known label,
    `given_foils` the ranked foils of each stimulus where they are not drawn, and `examples` the
    photographs of each label.
    """

    index: int
    levels: Mapping[str, str]
    cell: str
    block: str
    instructions: str
    task: Task
    trials: Trials
    units: tuple[Unit, ...] = field(repr=False)
    pool: tuple[str, ...] = field(repr=False)
    names: Mapping[str, str] = field(repr=False)
    given_foils: Mapping[str, list[str]] = field(default_factory=dict, repr=False)
    examples: Mapping[str, list[Item]] = field(default_factory=dict, repr=False)
    _candidates: dict[tuple[str, str], list[str]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return " / ".join(self.levels.values()) or "all"

    @property
    def question(self) -> str:
        return self.task.question or _QUESTIONS[self.task.kind, self.task.framing]

    @property
    def asks_about_a_label(self) -> bool:
        """Whether a yes/no question names a label, and so has an answer that the machine gives."""
        return self.task.kind == "yes_no" and LABEL in self.question

    @property
    def offers_every_label(self) -> bool:
        return self.task.kind == "label" and self.task.foils == "all"

    @property
    def takes_catch_trials(self) -> bool:
        return self.task.kind in ("label", "image", "yes_no")

    @cached_property
    def by_label(self) -> dict[str, list[Unit]]:
        return {group[0].label: group for group in grouped(self.units, lambda unit: unit.label)}

    @cached_property
    def places(self) -> dict[str, int]:
        """The place of each name in the pool. Labels that share a name share its button."""
        names = dict.fromkeys(self.name_of(label).casefold() for label in self.pool)
        return {name: place for place, name in enumerate(names)}

    def place_of(self, label: str) -> int | None:
        return self.places.get(self.name_of(label).casefold())

    def name_of(self, label: str) -> str:
        return self.names.get(label, label)

    def original(self, item: Item) -> str:
        """Return the item's original label, unless that has the same name as the machine's."""
        return "" if self.name_of(item.original) == self.name_of(item.label) else item.original

    def foil_labels(self, item: Item) -> list[str]:
        """Return the labels that may stand beside the item's own.

        The original label is never drawn as a foil, since it would be the right answer.
        """
        original = self.original(item)
        if (ranked := self.given_foils.get(item.id)) is not None:
            return ranked
        key = item.label, original
        if key not in self._candidates:
            drawn = self.task.kind in ("label", "yes_no") and not self.offers_every_label
            unlike = [item.label, original if drawn or self.task.forbid_original else ""]
            self._candidates[key] = distinct(self.pool, self.names, unlike=unlike)
        return self._candidates[key]

    def option_count(self, unit: Unit) -> int:
        """Return how many answers a trial of this unit offers."""
        task = self.task
        match task.kind:
            case "free_labels":
                return 0
            case "yes_no":
                return 2
            case "best_worst" if task.foils == "random":
                return task.options or GROUP_SIZE
            case "best_worst":
                return len(unit.items)
            case "image" if task.foils == "all":
                return task.options or 1 + len(self.foil_labels(unit.first))
        if task.foils == "all":
            return bool(unit.label) + len(self.foil_labels(unit.first))
        whole = task.foils == "list" or unit.first.id in self.given_foils
        return task.options or (1 + len(self.foil_labels(unit.first)) if whole else 2)
