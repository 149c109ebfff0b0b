"""Notes about labels that are valid, but probably not what the researcher meant."""

import json

import pandas as pd

from duckrabbit.analysis.data.condition_data import SCORES
from duckrabbit.trials.diagnostics import TableOrigin


def note_suspicious_labels(trials: pd.DataFrame, models: pd.DataFrame, origin: TableOrigin) -> None:
    """Check the counted forced-choice trials, and leave a note on `origin` for each finding."""
    if len(trials) and (trials["response"] == "").all():
        origin.note(
            "every response is empty. Check that this is the right column, and holds values."
        )
    for name in SCORES.values():
        if (trials[name] != "").any():
            _check_label_column(trials, name, origin)
    _note_lone_answers(trials, origin)
    unmatched = sorted(set(models["participant"].unique()) - set(_matched_models(trials, models)))
    if unmatched and len(trials):
        origin.note(
            f"no answer of {', '.join(unmatched[:5])} is to the participants' stimuli in their "
            "conditions, so no result has them."
        )


def _note_lone_answers(trials: pd.DataFrame, origin: TableOrigin) -> None:
    """Note the answers that need a second one: another participant's, or the partner's."""
    answers = trials.loc[trials["target_b"] != "", ["group", "stimulus"]]
    origin.note(
        "the only answer to an image with two targets. It cannot split, so `guidance` counts the "
        "image as bias or failure.",
        int((~answers.duplicated(keep=False)).sum()),
    )
    if absent := set(trials["partner"].unique()) - set(trials["participant"].unique()) - {""}:
        origin.note(
            f"a partner (such as {min(absent)}) has no answers here, so no pair outcome has these.",
            int(trials["partner"].isin(absent).sum()),
        )


def _matched_models(trials: pd.DataFrame, models: pd.DataFrame) -> list[str]:
    """Return the models that answered one of the participants' stimuli, in its condition."""
    fits = models["stimulus"].isin(trials["stimulus"].unique().tolist())
    for name in ("study", "condition"):
        if "" not in (levels := trials[name].unique().tolist()):
            fits &= models[name].isin(["", *levels])
    return list(models.loc[fits, "participant"].unique())


def _check_label_column(trials: pd.DataFrame, name: str, origin: TableOrigin) -> None:
    """Check the column `name`, which holds the label that responses are scored against."""
    n_trials = trials.groupby(["offer", name]).size()
    origin.note(
        f"the {name} is not among the options, so nobody could choose it, though chance is still "
        "1/options.",
        sum(
            n
            for (offer, label), n in zip(n_trials.index, n_trials, strict=True)
            if offer and label and label not in json.loads(offer)
        ),
    )
    expected, given = (set(trials[column].unique()) - {""} for column in (name, "response"))
    if (trials["offer"] == "").all() and given and not expected & given:
        origin.note(
            f"no response (such as '{min(given)}') is ever a {name} (such as '{min(expected)}'). "
            "Spell the two alike, or translate the responses with `Reading.recode`."
        )
    unlabelled = trials.loc[(trials[name] == "") & (trials["assigned_target"] == ""), "stimulus"]
    if name == "machine_label" and len(unlabelled):
        note = f"no machine label (as for '{unlabelled.min()}'), so no part in agreement."
        origin.note(note, len(unlabelled))
    stated = trials.loc[trials[name] != "", ["group", "stimulus", "offer", name]].drop_duplicates()
    if len(ambiguous := stated.loc[stated.duplicated(["group", "stimulus", "offer"]), "stimulus"]):
        origin.note(f"'{ambiguous.min()}' has more than one {name}. Do two images share that id?")
