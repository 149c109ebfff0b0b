"""Propose competitive foils: labels that look like the image, but mean something else.

Dujmović et al. chose theirs by eye. Here the look comes from the scores stored with the set, and
the meaning from WordNet. The result is a file for the researcher to read and edit.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.files import new_file, require_free_file
from duckrabbit.design.authoring.wordnet_similarity import far_apart
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.conditions.factorial import cross
from duckrabbit.design.conditions.foils import distinct, spellings
from duckrabbit.design.conditions.items import Item, read_sets
from duckrabbit.design.conditions.stimulus_selection import grouped
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.study import study_folder

AUTOMATIC = "automatic"
_OPTIONS, _SPARE = 4, 5


@dataclass(frozen=True)
class Suggested:
    """What people said of one image: label ids, the commonest first, and what matched no label."""

    labels: Sequence[str] = ()
    unmatched: Sequence[str] = ()


def propose_foils(study: str | Path, *, overwrite: bool = False) -> list[Path]:
    """Write the file of each condition whose foils are `competitive`, and return the files."""
    folder = study_folder(study)
    return write_foil_files(folder, competitive_conditions(folder), {}, overwrite=overwrite)


def competitive_conditions(folder: Path) -> list[Condition]:
    """Return the conditions that need a foil file, which need not exist yet."""
    file = read_study_file(folder)
    conditions = cross(folder, file, read_sets(folder, file.stimuli), with_foils=False)
    if not (found := [c for c in conditions if c.task.foils == "competitive"]):
        raise UserError(
            f"{folder / FILE_NAME} has no task with `foils: competitive`. Set that first, or "
            "start from the template dujmovic-1 or dujmovic-5."
        )
    return found


def write_foil_files(
    folder: Path,
    conditions: Sequence[Condition],
    suggested: Mapping[str, Suggested],
    *,
    overwrite: bool,
) -> list[Path]:
    """Take each stimulus's foils from what is `suggested` for it, and the rest from the scores."""
    tables = {}
    for sharing in grouped(conditions, lambda condition: condition.task.foil_file):
        count = max(condition.task.options or _OPTIONS for condition in sharing) - 1
        rows = {
            unit.first.id: _row(c, unit.first, count, suggested.get(unit.first.id, Suggested()))
            for c in sharing
            for unit in c.units
        }
        path = folder / sharing[0].task.foil_file
        require_free_file(path, overwrite=overwrite)
        tables[path] = pd.DataFrame(list(rows.values()))
    for path, table in tables.items():
        with new_file(path, overwrite=overwrite) as scratch:
            write_table(scratch, table)
    return list(tables)


def by_look(item: Item) -> list[str]:
    """Return the labels from the one that the image resembles most, by mean log-probability.

    The network that an image was made to fool says little about its other looks, so models that
    took no part are used if the set has any.
    """
    scores = item.source.scores if item.source else {}
    knowing = {name: table for name, table in scores.items() if item.label in table.columns}
    guides = item.facts.get("guiding_model", "").replace(" vs ", " + ").split(" + ")
    fair = [table for name, table in knowing.items() if name not in guides] or [*knowing.values()]
    if not fair:
        raise UserError(
            f"No model has scored {item.id}, so nothing says what it looks like. Score its set "
            "with `duckrabbit stimuli score`."
        )
    rows = pd.concat([table.loc[item.id] for table in fair], axis=1, join="inner")
    likeness = np.log(rows.to_numpy() + np.finfo(float).tiny).mean(axis=1)
    return list(rows.index[np.argsort(-likeness, kind="stable")])


def _row(condition: Condition, item: Item, count: int, said: Suggested) -> dict[str, str]:
    names = condition.names
    unlike = [item.label, condition.original(item)]
    ranked = distinct([*said.labels, *by_look(item)], names, unlike=unlike)
    chosen = _far_from(item.label, ranked, count + _SPARE, condition)
    # A small vocabulary may have too few that are far; the nearest are better than none.
    foils = list(dict.fromkeys([*chosen[:count], *ranked]))[:count]
    spelt = spellings(names)
    from_people = sum(foil in said.labels for foil in foils)
    return {
        "stimulus": item.id,
        "image": f"{item.facts['set']}/{item.facts['file']}",
        "machine_says": condition.name_of(item.label),
        **{f"foil_{number}": spelt[foil] for number, foil in enumerate(foils, 1)},
        "source": f"{from_people} of {len(foils)} from free labels" if from_people else AUTOMATIC,
        "next_best": "; ".join(spelt[label] for label in chosen[count:]),
        **({"people_also_said": "; ".join(said.unmatched)} if said.unmatched else {}),
    }


def _far_from(target: str, ranked: Iterable[str], count: int, condition: Condition) -> list[str]:
    chosen = []
    for label in ranked:
        if far_apart((target, condition.name_of(target)), (label, condition.name_of(label))):
            chosen.append(label)
        if len(chosen) == count:
            break
    return chosen
