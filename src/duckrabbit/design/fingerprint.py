"""What may not change once a study has data."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from duckrabbit.design.conditions.items import Item
from duckrabbit.design.study import Study

_SECTIONS = ("select", "task", "trials", "order", "practice", "catch")
# Where things are kept may change, as long as what is there does not.
_PLACES = ("folder", "file", "foil_file", "examples_folder")
_OF_PAIRS = ("one_sitting", "batch", "stimuli", "controls", "show_differences")
_FACTS = ("machine_label", "true_label", "target_a", "target_b")


def design_fingerprint(study: Study) -> dict[str, Any]:
    """Return, as JSON under readable names, all that decides what a participant is shown.

    The pages of text, the exclusion rules and the recruiting are not part of it.
    """
    file, conditions = study.file, study.conditions
    design: dict[str, Any] = {"seed": file.seed}
    if file.pairs:
        settings = file.pairs.model_dump(include=set(_OF_PAIRS))
        design |= {f"pairs.{key}": value for key, value in settings.items()}
    for section in _SECTIONS:
        settings = getattr(file, section).model_dump(exclude=set(_PLACES))
        design |= {f"{section}.{key}": value for key, value in settings.items()}
    # As lists, since the order of the labels is that of the buttons, and of the levels the cells'.
    design["task.labels"] = [list(label) for label in (file.task.labels or {}).items()]
    design["factors"] = [
        [
            name,
            factor.vary,
            level,
            settings.model_dump(exclude_unset=True, exclude={"instructions"}),
        ]
        for name, factor in file.factors.items()
        for level, settings in factor.levels.items()
    ]
    design["names"] = dict(file.names)
    for key in ("fullscreen", "calibrate", "distance_mm"):
        design[f"screen.{key}"] = getattr(file.screen, key)
    examples = (item for id_, item in study.items.items() if id_.startswith("example/"))
    digests = {
        "the set of images": [[_listed(unit.items) for unit in c.units] for c in conditions],
        "the set of catch images": _listed(study.catch),
        "the set of practice images": _listed(study.practice),
        "the set of example images": _listed(examples),
        "the foils of the images": [[c.pool, c.given_foils] for c in conditions],
    }
    for key, content in digests.items():
        design[key] = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return design


def _listed(items: Iterable[Item]) -> list[list[str | None]]:
    return [[item.id, item.sha256, *map(item.facts.get, _FACTS)] for item in items]
