"""Which wrong answers a trial may offer. No two options of a trial ever share a name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.design.conditions.items import Item, vocabulary
from duckrabbit.design.conditions.stimulus_selection import DesignFault

Names = Mapping[str, str]


def distinct(labels: Iterable[str], names: Names, *, unlike: Iterable[str] = ()) -> list[str]:
    """Return the labels whose names differ from each other's, and from those of `unlike`."""
    seen = {names.get(label, label).casefold() for label in unlike}
    kept = []
    for label in labels:
        if (name := names.get(label, label).casefold()) not in seen:
            seen.add(name)
            kept.append(label)
    return kept


def label_id(text: str, names: Names, earlier: Names) -> str:
    """Return the id that `text` means, or raise `DesignFault`.

    It may be an id, a name, or the `earlier` name of a label that the study has renamed.
    """
    if text in names:
        return text
    named = _named(text, names) or _named(text, earlier)
    if len(named) > 1:
        raise DesignFault(f"several labels are named '{text}'. Give one id: {', '.join(named)}.")
    if not named:
        raise DesignFault(
            f"there is no label '{text}'. {suggest(text, names.values(), most=8)} "
            "Or add a label of your own under `names` in study.yaml."
        )
    return named[0]


def spellings(names: Names) -> dict[str, str]:
    """Return how to write each label in a file: by its name, unless only its id is unambiguous."""
    uses = Counter(name.casefold() for name in names.values())
    return {
        id_: name if uses[name.casefold()] == 1 and name not in names else id_
        for id_, name in names.items()
    }


def renamed(names: Names, changes: Mapping[str, str | None]) -> dict[str, str]:
    """Apply `changes`, each keyed by a label's id or name. Any other key is a new label."""
    result = dict(names)
    for text, name in changes.items():
        known = text in names or _named(text, names)
        id_ = label_id(text, names, {}) if known else text
        result[id_] = name or result.get(id_, id_)
    return result


def ranked_by_model(item: Item) -> list[str]:
    """Return all labels, from the likeliest down, by the model that gave the machine's label."""
    tables = item.source.scores if item.source else {}
    guide = item.facts.get("guiding_model")
    rows = [tables[name].loc[item.id] for name in sorted(tables, key=lambda name: name != guide)]
    rows = [row for row in rows if item.label in row.index]
    if not rows:
        raise DesignFault(
            f"task.foils is runner_up, but no model has scored {item.id}. Score its set with "
            "`duckrabbit stimuli score`."
        )
    row = next((row for row in rows if row[item.label] == row.max()), rows[0])
    return list(row.index[np.argsort(-row.to_numpy(), kind="stable")])


def read_foil_file(path: Path, items: Sequence[Item], names: Names) -> dict[str, list[str]]:
    """Return the label ids in the columns `foil_1`, `foil_2`, ... for each of `items`."""
    if not path.is_file():
        raise DesignFault(
            f"task.foils is competitive, but there is no {path}. Have the foils proposed with "
            f"`duckrabbit foils {path.parent}`."
        )
    table = read_text_table(path, required=("stimulus", "foil_1"))
    numbered = {name: re.fullmatch(r"foil\W?_?(\d+)", name.casefold()) for name in table.columns}
    ranks = {name: int(match[1]) for name, match in numbered.items() if match}
    columns = sorted(ranks, key=ranks.__getitem__)
    earlier = vocabulary(items)
    by_id = {item.id: item for item in items}
    foils: dict[str, list[str]] = {}
    for number, row in table[table["stimulus"].isin(list(by_id))].iterrows():
        item = by_id[row["stimulus"]]
        try:
            if item.id in foils:
                raise DesignFault(f"{item.id} already has a row. Keep one of the two.")
            labels = [label_id(row[column], names, earlier) for column in columns if row[column]]
            if distinct(labels, names, unlike=[item.label]) != labels:
                raise DesignFault(
                    "a foil has the name of another, or of the machine's label "
                    f"'{names.get(item.label)}', so two buttons would look alike. Replace it."
                )
        except DesignFault as fault:
            raise UserError(f"{path}, row {number}: {fault}") from None
        foils[item.id] = labels
    if lacking := [id_ for id_ in by_id if id_ not in foils]:
        raise UserError(
            f"{path} has no row for the stimulus {lacking[0]}. Add one, or have all proposed "
            f"again with `duckrabbit foils {path.parent} --overwrite`."
        )
    return foils


def _named(text: str, names: Names) -> list[str]:
    return [id_ for id_, name in names.items() if name.casefold() == text.casefold()]
