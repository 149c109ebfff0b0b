"""Round two's images for one pair."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError
from duckrabbit.core.seeds import derive_seed
from duckrabbit.design.conditions.items import Item, read_sets
from duckrabbit.design.conditions.stimulus_selection import targets_of
from duckrabbit.design.study import Study
from duckrabbit.stimuli.stimulus_set import StimulusSet, open_set
from duckrabbit.synthesis.api import synthesize
from duckrabbit.synthesis.base.targets import Pair

# People are waiting, so a pair of targets gets few tries. Two people who differ too little to fill
# it then get the best image that leaves each of them a fair chance of their target.
_TRIES: tuple[dict[str, Any], ...] = ({"patience": 3}, {"patience": 3, "threshold": 0.25})


def target_pairs(study: Study) -> list[Pair]:
    """Return, both ways round, the pairs that round one was made for; or else all pairs."""
    condition = study.conditions[0]
    made_for = {
        targets for unit in condition.units if (targets := targets_of(unit)) <= {*condition.pool}
    }
    every = list(permutations(condition.pool, 2))
    return [pair for pair in every if frozenset(pair) in made_for] or every


def controversial_items(
    study: Study, models: Sequence[Path], count: int, folder: Path, **options: Any
) -> list[Item]:
    """Make up to `count` images on which two models disagree, as sets in `folder`.

    Sets that an earlier run finished are used as they are. `options` go to `synthesize`.
    """
    targets, names = target_pairs(study), []
    for number, settings in enumerate(_TRIES, 1):
        if not count:
            break
        out = folder / f"set-{number}"
        seed = derive_seed(study.file.seed, folder.parent.name, folder.name, number) % 2**31
        made = _finished(out) or synthesize(
            "controversial",
            out,
            models=models,
            count=count,
            targets=targets,
            settings=settings,
            seed=seed,
            **options,
        )
        names += [out.name] * bool(len(made))
        short = [each for each in made.info["targets"] if each["accepted"] < each["wanted"]]
        targets, count = [(each["target_a"], each["target_b"]) for each in short], count - len(made)
    # The trial table is for sharing, so it names the two without the path to their folders.
    guides = {"guiding_model": " vs ".join(model.name for model in models)}
    return [replace(item, facts={**item.facts, **guides}) for item in read_sets(folder, names)]


def _finished(out: Path) -> StimulusSet | None:
    """Return a whole set that lies here, or clear away what a stopped run left."""
    try:
        if not (earlier := open_set(out)).info["interrupted"] and len(earlier):
            return earlier
    except UserError:
        pass
    for leftover in (out, out.with_name(f"{out.name}.resume")):
        shutil.rmtree(leftover, ignore_errors=True)
    return None
