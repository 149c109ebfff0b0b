"""What each model answered to the trials that participants saw."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from duckrabbit.analysis.inference.jackknife import Codes
from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.ordering import natural_key

SHOWN = "shown"


@dataclass(frozen=True, eq=False)
class ModelAnswers:
    """`table` has a column a model and a row a question put to it; NaN where it gave no answer.

    `row` is each participant trial's row. A question is a stimulus, or where the models chose
    among the options `shown`, a stimulus with those options.
    """

    table: pd.DataFrame
    row: Codes
    shown: bool

    def of(self, model: str) -> "pd.Series[str]":
        """Return one model's answer to each trial."""
        return self.table[model].iloc[self.row].reset_index(drop=True)


def model_answers(trials: pd.DataFrame, models: pd.DataFrame, *, shown: bool) -> ModelAnswers:
    """Match the models' rows to the trials of one study and condition."""
    models = _of_condition(trials, models[(models["choice_among"] == SHOWN) == shown])
    keys = ["stimulus", "offer"] if shown else ["stimulus"]
    questions = trials[keys].drop_duplicates().sort_values(keys)
    answers = models.drop_duplicates(["participant", *keys, "response"])
    if len(twice := answers[answers.duplicated(["participant", *keys])]):
        raise UserError(
            f"The model '{twice['participant'].iloc[0]}' gives two answers to the stimulus "
            f"'{twice['stimulus'].iloc[0]}'. Keep one, or give each run a name of its own."
        )
    columns = {
        str(name): questions.merge(own[[*keys, "response"]], "left", keys)["response"]
        for name, own in answers.groupby("participant")
    }
    names = sorted((name for name in columns if columns[name].notna().any()), key=natural_key)
    table = pd.DataFrame({name: columns[name] for name in names}, range(len(questions)))
    return ModelAnswers(table, np.asarray(trials.groupby(keys).ngroup()), shown)


def machine_labels(trials: pd.DataFrame, models: pd.DataFrame, machine: str) -> "pd.Series[str]":
    """Return one model's answer to each trial: among the options shown, if the table has that."""
    own = models[models["participant"] == machine]
    if own.empty:
        known = sorted(models["participant"].unique())
        cure = suggest(machine, known) if known else "It has no rows of kind 'model' at all."
        raise UserError(f"The table has no model observer named '{machine}'. {cure}")
    labels = pd.Series("", trials.index, "str")
    for _, group in trials.groupby(["study", "condition"]):
        for shown in (False, True):
            answers = model_answers(group, own, shown=shown)
            if machine in answers.table:
                labels.update(answers.of(machine).set_axis(group.index))
    if (labels == "").all():
        raise UserError(
            f"The model '{machine}' answered none of the participants' stimuli. Its rows name "
            f"'{own['stimulus'].iloc[0]}' and theirs '{trials['stimulus'].iloc[0]}': spell the "
            "stimuli and the conditions alike."
        )
    return labels


def _of_condition(trials: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    """A model's row serves its own study and condition; an empty one serves them all."""
    for name in ("study", "condition"):
        if level := trials[name].iloc[0]:
            models = models[models[name].isin(["", level])]
    return models
