"""The answers that models would give in a study, from the scores stored in its stimulus sets.

A model answers twice. Over `all` its labels is how the machine's label is usually defined; over
the options `shown` is the task that people had (Dujmović et al. 2020, Figure 8c).
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from duckrabbit.design.protocol.to_table import trial_columns
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.stimuli.stimulus_set import open_set
from duckrabbit.trials.columns import MODEL


class Chances(NamedTuple):
    """One model's probabilities for one image, and the place of each label id among them."""

    places: dict[str, int]
    values: NDArray[np.float64]

    def of(self, label: str) -> float:
        return float(self.values[self.places[label]])


Scores = dict[str, Chances]
"""By image id."""


def model_rows(
    trials: Iterable[Trial], sets: Sequence[Path], files: dict[str, Path]
) -> list[dict[str, Any]]:
    """Return the rows of each model that scored `sets`, for the trials that people answered.

    There is no row where a model did not score an image or does not know an option, since choosing
    among the rest would be an easier task. A tie is an empty response.
    """
    distinct: dict[tuple[Any, ...], Trial] = {}
    for trial in trials:
        if not (trial.practice or trial.catch):
            distinct.setdefault((*_question(trial), frozenset(trial.options)), trial)
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    for model, scores in _stored_scores(sets).items():
        for key, trial in distinct.items():
            for among, response in _choices(trial, scores):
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
    return trial.stimulus, trial.columns.get("condition"), trial.prompt


def _choices(trial: Trial, scores: Scores) -> Iterator[tuple[str, str]]:
    prompt, options = trial.columns.get("prompt_label", ""), trial.options
    if trial.kind == "image":
        if all(image in scores and prompt in scores[image].places for image in options):
            yield "shown", _top(options, [scores[image].of(prompt) for image in options])
        return
    if not trial.views or not all(view in scores for view in trial.views):
        return
    views = [scores[view] for view in trial.views]
    seen = Chances(views[0].places, np.mean([view.values for view in views], axis=0))
    best = _top(list(seen.places), seen.values)
    if trial.kind == "label":
        yield "all", best
        if all(option in seen.places for option in options):
            yield "shown", _top(options, [seen.of(option) for option in options])
    elif trial.kind == "yes_no" and prompt in seen.places:
        yield "all", "yes" if best == prompt else "no"


def _top(names: Sequence[str], chances: ArrayLike) -> str:
    values = np.asarray(chances)
    best = np.flatnonzero(values == values.max())
    return names[best[0]] if len(best) == 1 else ""


def _stored_scores(sets: Sequence[Path]) -> dict[str, Scores]:
    models: dict[str, Scores] = {}
    for stimuli in map(open_set, sets):
        for name in stimuli.models:
            table = stimuli.scores(name)
            places = {label: place for place, label in enumerate(table.columns)}
            rows = (Chances(places, row) for row in table.to_numpy(float))
            models.setdefault(name, {}).update(zip(table.index, rows, strict=True))
    return models
