"""Settings that cannot work, found before anybody is shown anything."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from duckrabbit.core.errors import suggest
from duckrabbit.design.conditions.condition import LABEL, Condition
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.conditions.stimulus_selection import DesignFault
from duckrabbit.design.config.schema import MOST_OPTIONS, StudyFile, Task

# The keys of `task` that only some kinds use. Any other kind would ignore them in silence.
_ONLY_FOR = {
    "forbid_original": ("label",),
    "show_names": ("label",),
    "views": ("label", "yes_no", "free_labels"),
    "examples": ("label", "image", "yes_no", "best_worst"),
}
_MOST_IMAGES = 60


def require_runnable(condition: Condition, file: StudyFile, folder: Path) -> None:
    """Raise the first fault of a condition."""
    for faults in (
        _of_the_task(condition),
        _of_the_display(condition, file),
        _of_the_options(condition),
        _of_the_examples(condition, [unit.first for unit in condition.units], folder),
    ):
        for fault in faults:
            raise DesignFault(fault)


def require_fitting(condition: Condition, items: Sequence[Item], folder: Path) -> None:
    """Refuse catch or practice images that the condition's task could not ask about."""
    task = condition.task
    if task.kind == "free_labels":
        return
    if task.kind == "best_worst":
        raise DesignFault("best and worst takes its practice from the stimuli. Remove the folder.")
    known: Sequence[str] = condition.pool if condition.offers_every_label else list(condition.names)
    if task.kind == "yes_no" and not condition.asks_about_a_label:
        known = ("yes", "no")
    for item in items:
        if item.label not in known:
            raise DesignFault(
                f"the true_label of {item.id} is '{item.label}', which task.labels does not "
                f"offer, so nobody could choose it. {suggest(item.label, known)}"
            )
        drawn = task.kind != "yes_no" and not condition.offers_every_label
        if drawn and not condition.foil_labels(item):
            raise DesignFault(f"there is no foil for {item.id}. List more in task.labels.")
    for fault in _of_the_examples(condition, items, folder):
        raise DesignFault(fault)


def _of_the_task(condition: Condition) -> Iterator[str]:
    task = condition.task
    for key, kinds in _ONLY_FOR.items():
        if task.kind not in kinds and getattr(task, key) != Task.model_fields[key].default:
            yield f"task.{key} means nothing where task.kind is {task.kind}. Remove it."
    if task.kind in ("image", "best_worst") and task.foils not in ("all", "random"):
        yield f"images are the options, so task.foils cannot be {task.foils}. Use random or all."
    if task.kind in ("image", "best_worst") and LABEL not in condition.question:
        yield f"task.question must hold {LABEL}, or nobody would know what to look for."
    if task.kind in ("label", "free_labels") and LABEL in condition.question:
        yield f"task.question holds {LABEL}, but this kind of task shows no label. Remove it."
    if not task.show_names and not task.examples:
        yield "task.show_names is false and task.examples is 0, so the buttons would be empty."
    if condition.offers_every_label and task.options:
        yield "task.foils is all, so task.options has no effect. Remove it, or draw random foils."
    if task.kind == "yes_no" and task.examples and not condition.asks_about_a_label:
        yield f"task.examples needs a label to stand beside. Put {LABEL} in task.question."


def _of_the_display(condition: Condition, file: StudyFile) -> Iterator[str]:
    trials, screen = condition.trials, file.screen
    if trials.mask_ms and not trials.display_ms:
        yield "trials.mask_ms needs trials.display_ms, or the mask would never come. Set it."
    if trials.display_ms and condition.task.kind in ("image", "best_worst"):
        yield "trials.display_ms would hide the images that are the options. Remove it."
    if trials.size_mm and trials.size_degrees:
        yield "trials.size_mm and trials.size_degrees are both set. Keep one of the two."
    if (trials.size_mm or trials.size_degrees) and screen.calibrate == "nothing":
        yield "a size in millimetres or degrees needs screen.calibrate: size or distance."
    if trials.size_degrees and screen.calibrate == "size" and not screen.distance_mm:
        yield "trials.size_degrees needs screen.calibrate: distance, or a fixed screen.distance_mm."
    if (trials.per_participant or 0) > len(condition.units):
        yield (
            f"trials.per_participant is {trials.per_participant}, but there are only "
            f"{len(condition.units)} stimuli. Lower it, or make a larger set."
        )


def _of_the_options(condition: Condition) -> Iterator[str]:
    task = condition.task
    if task.kind == "free_labels" or (task.kind == "yes_no" and not condition.asks_about_a_label):
        return
    if condition.offers_every_label and len(condition.places) < 2:
        yield (
            f"the stimuli have {len(condition.places)} label(s), and a choice needs two. List "
            "them in task.labels, or score the set with `duckrabbit stimuli score`."
        )
    for unit in condition.units:
        item, count = unit.first, condition.option_count(unit)
        if not item.label and not condition.offers_every_label:
            yield (
                f"this task needs the machine's label of {item.id}, which has none. Score its set "
                "with `duckrabbit stimuli score`."
            )
        if condition.offers_every_label and item.label and condition.place_of(item.label) is None:
            yield (
                f"the machine_label of {item.id} is '{item.label}', which task.labels does not "
                f"offer, so nobody could choose it. {suggest(item.label, condition.pool)}"
            )
        if task.forbid_original and not {"true_label", "source_label"} & item.facts.keys():
            yield f"task.forbid_original is true, but {item.id} has no true_label to forbid."
        if count > MOST_OPTIONS:
            yield (
                f"{item.id} would have {count} options, and a page holds {MOST_OPTIONS}. Set "
                f"select.labels to {MOST_OPTIONS}, or draw random foils."
            )
        if task.kind == "label" and task.views + count * task.examples > _MOST_IMAGES:
            yield f"a trial would have over {_MOST_IMAGES} images. Lower task.examples."
        if task.kind == "best_worst":
            if count > sum(len(other.items) for other in condition.units):
                yield f"task.options is {count}, but there are fewer images. Lower it."
        elif count < 2 or count - bool(item.label) > len(condition.foil_labels(item)):
            cure = "add foils to its row" if task.foils == "competitive" else "list more labels"
            cure = "add stimuli of other labels" if task.kind == "image" else cure
            yield (
                f"{item.id} needs {max(count, 2) - 1} foil(s), but has "
                f"{len(condition.foil_labels(item))}. Lower task.options, or {cure}."
            )


def _of_the_examples(condition: Condition, items: Sequence[Item], folder: Path) -> Iterator[str]:
    """If only some options had photographs, that would tell which is the machine's."""
    task = condition.task
    if not task.examples:
        return
    labels = {item.label for item in items}
    if task.kind in ("label", "yes_no"):
        labels.update(*(condition.foil_labels(item) for item in items))
    if task.forbid_original:
        labels.update(condition.original(item) for item in items)
    for label in sorted(labels - {""}):
        if (have := len(condition.examples.get(label, ()))) < task.examples:
            yield (
                f"task.examples is {task.examples}, but {folder / task.examples_folder / label} "
                f"holds {have} images of '{condition.name_of(label)}'. Add some, or lower it."
            )
