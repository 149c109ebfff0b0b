"""What a template asks about the sets that it is given, so that it can adapt to them.

Each answer that departs from the paper leaves a note, which the study file and `check` repeat.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import derive_seed
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.design.conditions.factorial import by_name, labels_of
from duckrabbit.design.conditions.foils import distinct, spellings
from duckrabbit.design.conditions.items import Item, size_of, vocabulary
from duckrabbit.design.conditions.stimulus_selection import grouped, views_of_objects
from duckrabbit.design.config.schema import MOST_OPTIONS
from duckrabbit.stimuli.stimulus_set import COMPANIONS

# A larger set is dealt in subsets of the paper's length.
SHOWN_WHOLE = 120
_MOST_LEVELS = 4


@dataclass
class Fit:
    """Without `items`, the set is yet to be made, and is taken to be as the paper's was.

    `photographs` counts the example photographs at hand for each label id, and `most_trials`
    overrides the length of a list. `needs` collects the files that the study must be given.
    """

    items: Sequence[Item]
    photographs: Mapping[str, int] | None = None
    most_trials: int | None = None
    one_sitting: bool = False
    notes: dict[str, None] = field(default_factory=dict)
    needs: set[str] = field(default_factory=set)

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of every label that the sets' models know."""
        return vocabulary(self.items)

    @property
    def digits(self) -> bool:
        """Whether the images are of MNIST's size, and are labelled as digits."""
        if not self.items:
            return True
        return tuple(self.names.values()) == tuple(self.names) == DIGITS and self.side <= 32

    @cached_property
    def side(self) -> int:
        """The longest side of any set's images."""
        firsts = [group[0] for group in grouped(self.items, lambda item: item.facts["set"])]
        return max((max(size_of(item)) for item in firsts), default=0)

    @property
    def where(self) -> dict[str, list[str | None]]:
        """The filter that leaves the adversarial images alone, without their companions."""
        if len(kept := self.fooling) == len(self.items):
            return {}
        self.note(f"{len(self.items) - len(kept)} originals and controls are left out.")
        return {"variant": list(dict.fromkeys(item.facts.get("variant") for item in kept))}

    @cached_property
    def fooling(self) -> list[Item]:
        kept = [item for item in self.items if item.facts.get("variant") not in COMPANIONS]
        return kept or list(self.items)

    @cached_property
    def labels(self) -> list[str]:
        """The set's own labels, one for each name."""
        return distinct(labels_of(self.fooling, self.names), self.names)

    @property
    def singles(self) -> bool:
        """Whether no label has two images."""
        return len({item.label for item in self.fooling}) == len(self.fooling) > 0

    def guide(self) -> dict[str, Any]:
        """Return the `model`, `labels` and `prior` that made the first set, as far as it says."""
        info = self.items[0].source.stimuli.info if self.items and self.items[0].source else {}
        model: dict[str, Any] = next(iter(info.get("models", ())), {})
        return {
            "model": model.get("source") or ("digits/ensemble" if self.digits else "MODEL"),
            "labels": model.get("label_map", {}).get("name"),
            "prior": (info.get("prior") or {}).get("source") or "auto",
        }

    def spelt(self, labels: Sequence[str] | None) -> list[str] | None:
        """Write label ids as a researcher would, in the order of their names."""
        spelling = spellings(self.names)
        return [spelling.get(id_, id_) for id_ in by_name(labels, self.names)] if labels else None

    def note(self, text: str) -> str:
        self.notes[text] = None
        return ""

    def need(self, files: str) -> str:
        self.needs.add(files)
        return ""

    def paper_showed(self, count: int, what: str, *methods: str) -> str:
        """Note where the set is of another size or kind than the paper's."""
        made = sorted({item.facts["method"] for item in self.fooling})
        if self.items and (len(self.fooling) != count or not set(made) <= set(methods)):
            self.note(
                f"The paper showed {count} {what}. Here there are {len(self.fooling)} images, "
                f"made by {' and '.join(made)}."
            )
        return ""

    def per_participant(self, paper: int, available: int | None = None) -> int | None:
        """Return the length of a person's subset, or None for all of the stimuli."""
        available = len(self.fooling) if available is None else available
        if self.most_trials:
            return self.most_trials if available > self.most_trials else None
        if available <= max(paper, SHOWN_WHOLE):
            return None
        self.note(f"Each person sees {paper} of {available} stimuli, which are covered evenly.")
        return paper

    def among_fewest(self, labels: int) -> int:
        """Return how many stimuli are sure to remain of the `labels` labels that are drawn."""
        sizes = sorted(map(len, grouped(self.fooling, lambda item: item.label)))
        return sum(sizes[:labels])

    def foil_pool(self, options: int) -> list[str] | None:
        """Return labels to draw foils from, if the set's own are too few; else None."""
        if not self.items or self._room(self.labels) >= options:
            return None
        pool = distinct([*self.labels, *self.names], self.names)
        if len(pool) > MOST_OPTIONS:
            pool = pool[: options + (self._room(pool[:options]) < options)]
        if len(pool) > len(self.labels):
            self.note(f"The set has {len(self.labels)} labels, so foils include others too.")
        return pool

    def label_options(self, paper: int) -> int:
        """Return how many labels a trial can offer."""
        room = self._room(self.foil_pool(paper) or self.labels) if self.items else paper
        return self._at_most(paper, room, "labels")

    def image_options(self, paper: int, groups: Sequence[Sequence[Item]] = ()) -> int:
        """Return how many images of different labels a trial can offer, in each of the groups."""
        rooms = [len(distinct((i.label for i in g), self.names)) for g in groups or [self.fooling]]
        return self._at_most(paper, min(rooms) if self.items else paper, "images")

    def every_label(self) -> list[str] | None:
        """Return the model's labels if a page holds them all; None stands for the set's own."""
        known = distinct(self.names, self.names) if self.items else list(DIGITS)
        return list(self.names or known) if 2 <= len(known) <= MOST_OPTIONS else None

    def examples(self, paper: int) -> int:
        """Return how many example photographs each label can have."""
        if self.photographs is not None:
            self.need("photographs")
            fewest = min((self.photographs.get(label, 0) for label in self.labels), default=paper)
            if fewest < paper:
                self.note(f"Labels have {fewest} example photographs, not {paper}.")
            return min(paper, fewest)
        if self.items and self.digits:
            self.need("example digits")
            self.note("The examples of each label are typical handwritten digits from MNIST.")
            return paper
        self.note(
            f"The paper showed {paper} example(s) of each label, and there are none here. Start "
            "again with `init --examples FOLDER`, or fill examples/LABEL/ and set task.examples."
        )
        return 0

    def views(self, paper: int) -> int:
        """Return how many views of each object there are to show."""
        if not self.items:
            return paper
        objects = all("object" in item.facts for item in self.fooling)
        views = min(paper, *map(len, views_of_objects(self.fooling))) if objects else 1
        if views < paper:
            self.note(f"The paper showed {paper} views of an object; this set gives {views}.")
        return views

    def objects(self, views: int) -> int:
        return len(views_of_objects(self.fooling)) if views > 1 else len(self.fooling)

    def levels(self, column: str, items: Sequence[Item] | None = None) -> dict[str, list[Item]]:
        """Return the stimuli by their value of a column, if that can be a factor; else nothing."""
        groups = grouped(self.fooling if items is None else items, lambda i: i.facts.get(column))
        usable = all(column in g[0].facts and len({i.label for i in g}) > 1 for g in groups)
        if not usable or not 2 <= len(groups) <= _MOST_LEVELS:
            return {}
        return {group[0].facts[column]: group for group in groups}

    def matched_cells(self, labels: int) -> dict[str, Any]:
        """Cross networks with encodings, and give each network the same labels in each."""
        networks = self.levels("guiding_model") or {"": self.fooling}
        split = [self.levels("encoding", items) for items in networks.values()]
        encodings = list(split[0]) if all(s.keys() == split[0].keys() for s in split) else []
        chosen: dict[str, dict[str, list[str]]] = {}
        fewest = len(self.fooling)
        for (network, items), by_encoding in zip(networks.items(), split, strict=True):
            cells = [by_encoding[encoding] for encoding in encodings] or [items]
            shown, names = _shared_labels(cells, labels), vocabulary(items)
            chosen[network] = {
                "shown": shown,
                "offered": distinct([*shown, *names], names)[:labels],
            }
            fewest = min(fewest, *(sum(i.label in shown for i in cell) for cell in cells))
        return {"networks": chosen, "encodings": encodings, "fewest": fewest}

    def _room(self, pool: Sequence[str]) -> int:
        """The fewest options that any stimulus can have: its own label, and not its original."""
        taken = {(item.label, item.original) for item in self.fooling}
        return 1 + min(len(distinct(pool, self.names, unlike=pair)) for pair in taken)

    def _at_most(self, paper: int, room: int, what: str) -> int:
        if room < 2:
            raise UserError(
                f"This design offers a choice of {what} with different labels, but the set has "
                "only one label. Give a set with stimuli of several."
            )
        if room < paper:
            self.note(f"A trial offers {room} {what}, not {paper}, as the set has no more labels.")
        return min(paper, room)


def _shared_labels(cells: Sequence[Sequence[Item]], count: int) -> list[str]:
    """Labels that every cell has come first, and then each cell's others in turn."""
    names = vocabulary([item for cell in cells for item in cell])
    # By lot, since neighbours in a set are often near in meaning.
    lots = {item.label: derive_seed(0, item.label) for cell in cells for item in cell}
    own = [sorted({item.label for item in cell}, key=lots.__getitem__) for cell in cells]
    shared = [label for label in own[0] if all(label in labels for labels in own)]
    rest = [labels[n] for n in range(max(map(len, own))) for labels in own if n < len(labels)]
    return distinct([*shared, *rest], names)[:count]
