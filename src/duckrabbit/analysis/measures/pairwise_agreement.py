"""Pairwise agreement (Dujmović et al. 2020): agreeing pairs, of all pairs on the same stimulus."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from duckrabbit.analysis.data.condition_data import (
    Block,
    ConditionData,
    Marks,
    MissingData,
    look_up,
)
from duckrabbit.analysis.data.model_responses import ModelAnswers
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.analysis.inference.jackknife import Codes, Estimate, Units, pooled, total
from duckrabbit.core.ordering import natural_key
from duckrabbit.trials.columns import MODEL

MOST_PEOPLE_IN_MATRIX = 100


def pairwise_agreement(condition: ConditionData) -> Block:
    """Human–human, human–model and model–model. A missed trial agrees with nobody."""
    block = _block(condition, condition.answers)
    if not condition.answers.shown and not condition.shown_answers.table.empty:
        block["among_shown"] = _block(condition, condition.shown_answers)
    return block


def others_answers(condition: ConditionData) -> tuple[Floats, Floats]:
    """For each trial, count other people's answers to its stimulus: those that agree, and all."""
    units, response = condition.units, condition.response
    same = alike(units.stimulus, response) - alike(units.cell, response)
    everyone = np.bincount(units.stimulus)[units.stimulus] - np.bincount(units.cell)[units.cell]
    return same * (response >= 0), everyone.astype(float)


def model_matches(
    condition: ConditionData, answers: ModelAnswers, model: str
) -> tuple[Marks, Marks]:
    """Say on which trials the participant gave this model's answer, and which it answered."""
    given = condition.codes(answers.table[model])[answers.row]
    return (given == condition.response) & (given >= 0), answers.table[model].notna().to_numpy()[
        answers.row
    ]


def observer_matrix(condition: ConditionData) -> pd.DataFrame:
    """Return the agreement of each two observers, for all models and the first hundred people."""
    trials, answers = condition.trials, condition.answers
    people = [] if condition.anonymous else sorted(trials["participant"].unique(), key=natural_key)
    people = people[:MOST_PEOPLE_IN_MATRIX]
    person = pd.Index(people, dtype="str").get_indexer(pd.Index(trials["participant"]))
    listed = person >= 0
    stimulus = np.empty(len(answers.table), np.intp)
    stimulus[answers.row] = condition.units.stimulus
    rows = [(person[listed], condition.units.stimulus[listed], condition.response[listed])]
    # A choice among the options shown belongs to one trial, so it cannot stand for the stimulus.
    models = [] if len(stimulus) > len(condition.stimuli) else list(answers.table.columns)
    for place, model in enumerate(models, len(people)):
        given = answers.table[model].notna().to_numpy()
        rows.append(
            (
                np.full(given.sum(), place),
                stimulus[given],
                condition.codes(answers.table[model])[given],
            )
        )
    observer, stimulus, label = (np.concatenate(column) for column in zip(*rows, strict=True))
    size, named = len(people) + len(models), label >= 0
    pairs = _shared(observer, stimulus, size)
    agreeing = _shared(observer[named], (stimulus * len(condition.labels) + label)[named], size)
    a, b = np.nonzero(np.triu(pairs, 1))
    names = np.array([*people, *models], object)
    kinds = np.array([trials["kind"].iloc[0]] * len(people) + [MODEL] * len(models), object)
    sides = {"observer_a": names[a], "kind_a": kinds[a], "observer_b": names[b], "kind_b": kinds[b]}
    return pd.DataFrame(
        {**sides, "agreement": agreeing[a, b] / pairs[a, b], "n_pairs": pairs[a, b].astype(int)}
    )


def _block(condition: ConditionData, answers: ModelAnswers) -> Block:
    models = list(answers.table.columns)
    hits, tries = np.zeros((2, len(answers.row)))
    for model in models:
        hit, tried = model_matches(condition, answers, model)
        hits += hit
        tries += tried
    same, everyone = others_answers(condition)
    estimates = {
        "human_human": _estimate(condition.units, same, everyone, paired=True),
        "human_model": _estimate(condition.units, hits, tries, paired=False),
        "model_model": _between_models(condition, answers),
    }
    shares = {name: estimate.as_share() for name, estimate in estimates.items() if estimate}
    if not shares:
        raise MissingData("two observers of one stimulus")
    return {
        **{name: shares[name]["mean"] if name in shares else None for name in estimates},
        "ci": {name: share["ci"] for name, share in shares.items()},
        "guessing": {
            name: level for name, level in _guessing(condition, answers).items() if name in shares
        },
        "models_chose_among": ("shown" if answers.shown else "all") if models else None,
        "n_models": len(models),
    }


def _estimate(units: Units, hits: Floats, tries: Floats, *, paired: bool) -> Estimate | None:
    return pooled(units, hits, tries, paired=paired) if tries.any() else None


def _between_models(condition: ConditionData, answers: ModelAnswers) -> Estimate | None:
    """These models are no sample of others, so the interval is over the stimuli alone."""
    stimulus = np.empty(len(answers.table), np.intp)
    stimulus[answers.row] = condition.units.stimulus
    hits = np.zeros(len(stimulus))
    for a, b in combinations([condition.codes(own) for _, own in answers.table.items()], 2):
        hits += (a == b) & (a >= 0)
    count = answers.table.notna().sum(axis=1).to_numpy(float)
    return _estimate(
        Units.of(np.zeros(len(hits)), stimulus), hits, count * (count - 1) / 2, paired=False
    )


def _guessing(condition: ConditionData, answers: ModelAnswers) -> dict[str, float]:
    """What pairs would score if the participants guessed among their options."""
    guessed, stimulus = condition.guessed_counts, condition.units.stimulus
    if guessed is None:
        return {}
    seen = np.bincount(stimulus)
    pairs = max(float(seen @ (seen - 1)), 1)
    levels = {"human_human": float((guessed.data @ guessed.data - condition.guess.sum()) / pairs)}
    hits = tries = 0.0
    for _, own in answers.table.items():
        answered = own.notna().to_numpy()[answers.row]
        expected = look_up(guessed, stimulus, condition.codes(own)[answers.row]) / seen[stimulus]
        hits += (condition.guess if answers.shown else expected)[answered].sum()
        tries += answered.sum()
    return levels | {"human_model": float(hits / max(tries, 1))}


def alike(unit: Codes, response: Codes) -> Floats:
    """For each trial, count the trials of its unit that have its response."""
    case = pd.factorize(unit * (response.max() + 2) + response)[0]
    return total(case, np.ones(len(case)))[case]


def _shared(observer: Codes, thing: Codes, size: int) -> Floats:
    """For each two observers, count the pairs of their trials that have the same `thing`."""
    things, distinct = pd.factorize(thing)
    has = sparse.csr_array((np.ones(len(things)), (observer, things)), (size, len(distinct)))
    return np.asarray((has @ has.T).toarray(), float)
