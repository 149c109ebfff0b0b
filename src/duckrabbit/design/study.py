"""A study as a whole: its file, with the images that it will show, checked against each other."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from duckrabbit.core.errors import UserError
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.conditions.errors import require_fitting
from duckrabbit.design.conditions.factorial import cross
from duckrabbit.design.conditions.items import CARRIED, Item, labelled_images, read_sets
from duckrabbit.design.conditions.stimulus_selection import DesignFault, grouped
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME, StudyFile
from duckrabbit.trials.columns import KNOWN, LOGS

__all__ = ["Item", "Study", "open_study", "study_folder"]
# A factor becomes a column of the trial table, so it cannot have the name of another.
_RESERVED = {*KNOWN, *LOGS} - set(CARRIED)


@dataclass(frozen=True, eq=False)
class Study:
    """A study that is fit to run. `catch` and `practice` hold the images of their folders."""

    folder: Path
    file: StudyFile = field(repr=False)
    conditions: tuple[Condition, ...] = field(repr=False)
    catch: tuple[Item, ...] = field(default=(), repr=False)
    practice: tuple[Item, ...] = field(default=(), repr=False)

    @cached_property
    def cells(self) -> tuple[str, ...]:
        """The groups of participants."""
        return tuple(dict.fromkeys(condition.cell for condition in self.conditions))

    @cached_property
    def stimuli(self) -> tuple[Item, ...]:
        """The stimuli that some condition uses."""
        used = (item for c in self.conditions for unit in c.units for item in unit.items)
        return tuple({item.id: item for item in used}.values())

    @cached_property
    def items(self) -> dict[str, Item]:
        """Every image that can be shown, by id."""
        examples = (item for c in self.conditions for each in c.examples.values() for item in each)
        return {item.id: item for item in (*self.stimuli, *self.catch, *self.practice, *examples)}

    def sharing(self, condition: Condition) -> list[Condition]:
        """Return the conditions among which one person's stimuli are split, with this one."""
        return self._sharing[condition.index]

    @cached_property
    def _sharing(self) -> dict[int, list[Condition]]:
        def stimuli_of(condition: Condition) -> Hashable:
            if not self.file.order.each_stimulus_once:
                return condition.index
            return condition.cell, *(unit.first.id for unit in condition.units)

        return {c.index: group for group in grouped(self.conditions, stimuli_of) for c in group}

    def per_participant(self, condition: Condition) -> int:
        """Return how many of a condition's units one person is dealt."""
        share = len(condition.units) // len(self.sharing(condition))
        return condition.trials.per_participant or share


def open_study(folder: str | Path) -> Study:
    """Read a study, re-hash its stimuli, and refuse any design that could not run as written."""
    folder = study_folder(folder)
    file = read_study_file(folder)
    try:
        if taken := [name for name in file.factors if name.casefold() in _RESERVED]:
            raise DesignFault(f"the trial table has a column '{taken[0]}'. Rename that factor.")
        study = Study(
            folder,
            file,
            cross(folder, file, read_sets(folder, file.stimuli)),
            _from_folder(folder, "catch", file.catch.count, file.catch.folder),
            _from_folder(folder, "practice", file.practice.count, file.practice.folder),
        )
        _require_enough(study)
        _require_fitting_extras(study)
        _require_pairable(study)
    except DesignFault as fault:
        raise UserError(f"{folder / FILE_NAME}: {fault}") from None
    return study


def study_folder(path: str | Path) -> Path:
    """Accept a study's folder or the path of its file."""
    path = Path(path)
    return path.parent if path.name == FILE_NAME else path


def _from_folder(folder: Path, role: str, count: int, place: str | None) -> tuple[Item, ...]:
    if not count or place is None:
        return ()
    items = labelled_images(folder / place, role)
    if len(items) < count:
        raise DesignFault(
            f"{role}.count is {count}, but {folder / place} holds {len(items)} images. "
            "Add some as LABEL/NAME.png, or lower the count."
        )
    return tuple(items)


def _require_enough(study: Study) -> None:
    for condition in study.conditions:
        count, sharing = study.per_participant(condition), len(study.sharing(condition))
        if not 0 < count * sharing <= len(condition.units):
            raise DesignFault(
                f"order.each_stimulus_once splits {len(condition.units)} stimuli among {sharing} "
                f"conditions, which is too few for {max(count, 1)} in '{condition.name}'. "
                "Lower trials.per_participant, or make a larger set."
            )
        if condition.trials.repeats > count:
            raise DesignFault(
                f"trials.repeats is {condition.trials.repeats}, but a person has only {count} "
                "trials to repeat. Lower it."
            )
        if not study.practice and study.file.practice.count > len(condition.units):
            raise DesignFault(
                f"practice.count is {study.file.practice.count}, but there are only "
                f"{len(condition.units)} stimuli. Lower it, or name a practice.folder."
            )


def _require_fitting_extras(study: Study) -> None:
    for cell in grouped(study.conditions, lambda condition: condition.cell):
        if study.catch and not any(condition.takes_catch_trials for condition in cell):
            raise DesignFault(
                f"a task of the kind {cell[0].task.kind} has no right answer, so it cannot have "
                "catch trials. Set catch.count to 0."
            )
    for condition in study.conditions:
        if study.catch and condition.takes_catch_trials:
            require_fitting(condition, study.catch, study.folder)
        if study.practice:
            require_fitting(condition, study.practice, study.folder)


def _require_pairable(study: Study) -> None:
    file, first = study.file, study.conditions[0]
    if (pairs := file.pairs) is None:
        return
    if file.factors or not first.offers_every_label or first.task.views > 1:
        raise DesignFault(
            "a study with `pairs` shows one image and offers every label, in one condition. "
            "Remove `factors`, and set task.kind to label, task.foils to all and task.views to 1."
        )
    if first.task.forbid_original:
        raise DesignFault("`pairs` offers every label. Set task.forbid_original to false.")
    if (count := study.per_participant(first)) < pairs.min_trials:
        raise DesignFault(
            f"round one has {count} trials, but pairs.min_trials is {pairs.min_trials}, so nobody "
            "could be paired. Lower it, or show more stimuli."
        )
    if pairs.batch and first.trials.repeats:
        raise DesignFault("pairs.batch never shows an image twice. Set trials.repeats to 0.")
    if pairs.one_sitting and pairs.wait_minutes >= file.recruit.lease_minutes:
        raise DesignFault(
            "somebody who waits for pairs.wait_minutes would lose their place. Lower it, or raise "
            f"recruit.lease_minutes above {pairs.wait_minutes:g}."
        )
