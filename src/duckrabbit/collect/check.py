"""A study in the numbers that a researcher needs before paying anybody."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from duckrabbit.analysis.measures.guidance_outcomes import ENOUGH_ANSWERS
from duckrabbit.collect.db.database import count_participants
from duckrabbit.core.errors import UserError
from duckrabbit.design.authoring.warnings import design_warnings
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.study import Study, open_study
from duckrabbit.design.trial_lists.pair_rounds import is_open
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial

_WORDS_A_SECOND, _LONG_MINUTES = 3.3, 15
_CALIBRATION_SECONDS = {"nothing": 0, "size": 30, "distance": 90}


@dataclass(frozen=True)
class ConditionSummary:
    """`stimuli` counts objects or groups where a trial shows several, and `trials` is a person's.

    `options` is the range of their number. `chance` is None where there is nothing to choose from.
    """

    name: str
    cell: str
    task: str
    stimuli: int
    trials: int
    options: tuple[int, int]
    chance: float | None


@dataclass(frozen=True)
class Design:
    """What `check_study` found.

    `left_out` counts the stimuli of its sets that it does not use.
    `cells` are the groups of participants. `trials` and `minutes` are those of the longest list,
    with its catch, practice and repeated trials, and `options` the most on any trial.
    `participants_needed` gives every stimulus enough answers in each condition. `adapted` is where
    the study departs from its paper, and `warnings` are things that can run but may be a slip.
    """

    stimuli: int
    left_out: int
    cells: tuple[str, ...]
    conditions: tuple[ConditionSummary, ...]
    trials: int
    catch_trials: int
    practice_trials: int
    repeats: int
    round_two_trials: int
    options: int
    minutes: float
    participants_needed: int
    participants_so_far: int
    adapted: tuple[str, ...]
    warnings: tuple[str, ...]


def check_study(study: str | Path) -> Design:
    """Describe a study, or raise `UserError` for whatever would stop `serve`."""
    checked = open_study(study)
    lists = [plan_trials(checked, slot) for slot in range(len(checked.cells))]
    if pairs := checked.file.pairs:
        like = replace(next(filter(is_open, lists[0])), pause="")
        lists[0] += [replace(like, pause="block"), *[like] * (pairs.stimuli + pairs.controls - 1)]
    longest = max(lists, key=len)
    conditions = tuple(_summary(checked, condition) for condition in checked.conditions)
    minutes = max(_seconds(checked, trials) for trials in lists) / 60
    # Participants who give every stimulus one answer.
    lap = len(checked.cells) * max(each.stimuli / each.trials for each in conditions)
    lap = 1 if pairs else lap  # Everybody in a pair study starts from the same ones.
    sources = {item.source for item in checked.stimuli}
    warnings = design_warnings(checked)
    if minutes > _LONG_MINUTES and not any(trial.pause for trial in longest[1:]):
        warnings.append(f"{minutes:.0f} minutes pass without a break. Set order.break_every.")
    if (wanted := checked.file.recruit.participants) and wanted < lap:
        warnings.append(
            f"recruit.participants is {wanted}, so some stimuli will never be shown. It takes "
            f"{math.ceil(lap)} to show each once."
        )
    return Design(
        stimuli=len(checked.stimuli),
        left_out=sum(len(source.stimuli) for source in sources if source) - len(checked.stimuli),
        cells=checked.cells,
        conditions=conditions,
        trials=len(longest),
        catch_trials=sum(trial.catch for trial in longest),
        practice_trials=sum(trial.practice for trial in longest),
        repeats=sum(trial.repeat for trial in longest),
        round_two_trials=pairs.stimuli + pairs.controls if pairs else 0,
        options=max(each.options[1] for each in conditions),
        minutes=minutes,
        participants_needed=math.ceil(ENOUGH_ANSWERS * lap - 1e-9),
        participants_so_far=count_participants(checked),
        adapted=tuple(checked.file.adapted),
        warnings=tuple(warnings),
    )


def _summary(study: Study, condition: Condition) -> ConditionSummary:
    counts = [condition.option_count(unit) for unit in condition.units]
    task = condition.task
    foils = f", foils: {task.foils}" if task.kind in ("label", "image") else ""
    return ConditionSummary(
        name=condition.name,
        cell=condition.cell,
        task=task.kind + foils,
        stimuli=len(condition.units),
        trials=study.per_participant(condition),
        options=(min(counts), max(counts)),
        chance=fmean(1 / count for count in counts) if all(counts) else None,
    )


def _seconds(study: Study, trials: list[Trial]) -> float:
    """A rule of thumb, from reading speed and the number of things to look at. Time a pilot."""
    file = study.file
    words = sum(len((text or "").split()) for _, text in file.pages)
    seconds = words / _WORDS_A_SECOND + _CALIBRATION_SECONDS[file.screen.calibrate]
    for trial in trials:
        timing = study.conditions[trial.part].trials
        reading = sum(len(name) > 1 for name, _, _ in trial.buttons)
        answering = 1 + 0.5 * math.sqrt(len(trial.images)) + 1.2 * math.sqrt(reading)
        answering += 5 * trial.texts + 1.2 * bool(trial.confidence)
        answering *= 1 + (trial.kind in ("image", "best_worst")) + (trial.kind == "best_worst")
        seconds += min(answering, (timing.respond_within_ms or math.inf) / 1000)
        seconds += (timing.blank_ms + timing.fixation_ms) / 1000 + 20 * bool(trial.pause)
    return seconds


def require_no_participants(study: str | Path) -> None:
    """Refuse to rewrite part of a design that people have already been shown."""
    try:
        checked = open_study(study)
    except UserError:
        # It cannot run as it is, and the files about to be written may be what it lacks.
        return
    if count := count_participants(checked):
        raise UserError(
            f"{count} participant(s) have begun {checked.folder}, so its foils and stimuli can no "
            "longer change. Start a new study with `duckrabbit init`."
        )
