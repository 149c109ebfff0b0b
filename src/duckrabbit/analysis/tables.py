"""Results for each stimulus and for each participant."""

from contextlib import suppress

import numpy as np
import pandas as pd

from duckrabbit.analysis.data.condition_data import ConditionData, MissingData, matches
from duckrabbit.analysis.data.exclusions import participant_summary
from duckrabbit.analysis.data.prepare import CHOICE
from duckrabbit.analysis.measures.entropy import entropy_bits
from duckrabbit.analysis.measures.guidance_outcomes import stimulus_outcomes
from duckrabbit.analysis.measures.label_rank import machine_ranks
from duckrabbit.analysis.measures.per_stimulus import stimulus_agreement
from duckrabbit.trials.columns import ANONYMOUS

_MEASURES = {"agreement": "machine_label", "accuracy": "true_label"}


def stimulus_table(condition: ConditionData) -> pd.DataFrame:
    """Return a row a stimulus. A label or an outcome is empty where it has none, or several."""
    trials = condition.trials
    table = pd.DataFrame({"n": np.bincount(condition.units.stimulus)}, condition.stimuli)
    for name in ("machine_label", "true_label", "target_a", "target_b"):
        table[name] = _where_single(trials, name, table.index)
    with suppress(MissingData):
        table = table.join(stimulus_agreement(condition))
        table["machine_label_rank"] = machine_ranks(condition)["rank"]
    hits, scored = matches(trials, "true_label")
    if scored.any():
        right = pd.Series(hits, dtype=float).where(scored)
        table["accuracy"] = right.groupby(condition.units.stimulus).mean().to_numpy()
    table["entropy_bits"] = entropy_bits(condition)
    table["outcome"] = _where_single(stimulus_outcomes(trials), "outcome", table.index)
    return table.sort_index().reset_index()


def response_table(condition: ConditionData) -> pd.DataFrame:
    """Return how often each stimulus got each label that it ever got."""
    counts = condition.counts.tocoo()
    columns = {"stimulus": condition.stimuli[counts.row], "response": condition.labels[counts.col]}
    return pd.DataFrame({**columns, "count": counts.data.astype(int)}).sort_values(list(columns))


def rate_table(condition: ConditionData) -> pd.DataFrame:
    """Return each participant's agreement and accuracy in this condition."""
    return _rates(
        condition.trials[:0] if condition.anonymous else condition.trials, ["participant"]
    ).reset_index()


def participant_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row a participant, excluded or not, over all of their conditions."""
    person = ["kind", "participant"]
    trials = trials.drop(columns=["stimulus", "partner"])[trials["participant"] != ANONYMOUS]
    table = participant_summary(trials).join(
        _rates(trials[trials["counted"] & (trials["task"] == CHOICE)], person)
    )
    for name in ("flags", "excluded"):
        stated = trials.loc[trials[name] != "", [*person, name]].drop_duplicates()
        stated = stated.astype({name: "str"}).sort_values(name)
        table[name] = (
            stated.groupby(person)[name].agg("; ".join).reindex(table.index, fill_value="")
        )
    return table.reset_index().astype({"kind": "str"})


def _rates(trials: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    scores = {}
    for measure, column in _MEASURES.items():
        hits, scored = matches(trials, column)
        scores[measure] = np.where(scored, hits, np.nan)
    return trials[keys].assign(**scores).groupby(keys).mean()


def _where_single(rows: pd.DataFrame, name: str, stimuli: "pd.Index[str]") -> "pd.Series[str]":
    values = rows[["stimulus", name]].drop_duplicates().drop_duplicates("stimulus", keep=False)
    return values.set_index("stimulus")[name].astype("str").reindex(stimuli, fill_value="")
