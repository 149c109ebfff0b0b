"""The answers that models would give in a study, from the scores stored in its stimulus sets.

A model can answer a trial in two ways, which the column `choice_among` tells apart. Its top label
among `all` of its labels is the usual definition of the machine's label. Its choice among the
options `shown` is the task that people had (Dujmović et al. 2020, Figure 8c).
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from duckrabbit.design.protocol.to_table import trial_columns
from duckrabbit.design.tasks.scores import LabelProbs
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.stimuli.stimulus_set import open_set
from duckrabbit.trials.columns import MODEL


def model_rows(
    trials: Iterable[Trial], sets: Sequence[Path], files: dict[str, Path]
) -> list[dict[str, Any]]:
    """Return the rows of each model that scored `sets`, for the trials that people answered.

    A model has one `all` row for each question, and one `shown` row for each distinct set of
    options. It has no row where it did not score an image or does not know an option. A tie is an
    empty response. `files` gives the path of each image id.
    """
    distinct: dict[tuple[Any, ...], Trial] = {}
    for trial in trials:
        if not (trial.practice or trial.catch):
            distinct.setdefault((*_question(trial), frozenset(trial.options)), trial)
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for model, scores in _stored_scores(sets).items():
        for key, trial in distinct.items():
            for among, response in trial.task_kind.model_responses(trial, scores):
                row = trial_columns(trial) | {"participant": model, "kind": MODEL}
                row |= {"response": response, "choice_among": among, "repeat": False}
                row |= {"trial": None, "excluded": ""}
                if trial.stimulus in files:
                    row["image_file"] = str(files[trial.stimulus])
                if among == "all":
                    row["options"] = ""
                rows.setdefault((model, *(key if among == "shown" else _question(trial))), row)
    return list(rows.values())


def _question(trial: Trial) -> tuple[Any, ...]:
    """Return what a trial asks, apart from its options."""
    return trial.stimulus, trial.columns.get("condition"), trial.prompt


def _stored_scores(sets: Sequence[Path]) -> dict[str, dict[str, LabelProbs]]:
    """Return the probabilities by model, and then by image id."""
    models: dict[str, dict[str, LabelProbs]] = {}
    for stimuli in map(open_set, sets):
        for name in stimuli.models:
            table = stimuli.scores(name)
            index_of = {label: index for index, label in enumerate(table.columns)}
            rows = (LabelProbs(index_of, row) for row in table.to_numpy(float))
            models.setdefault(name, {}).update(zip(table.index, rows, strict=True))
    return models
