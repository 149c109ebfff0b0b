"""Every statistic that a table can give, condition by condition."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.analysis import tables
from duckrabbit.analysis.comparisons.compare import compare
from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData
from duckrabbit.analysis.data.exclusions import Exclusions
from duckrabbit.analysis.data.factors import resolve_factors
from duckrabbit.analysis.data.prepare import ADDED, CHOICE, FREE, RANKING, prepare
from duckrabbit.analysis.measures import prestudies, responses
from duckrabbit.analysis.measures.above_chance import above_chance
from duckrabbit.analysis.measures.agreement import accuracy, chance, mean_agreement
from duckrabbit.analysis.measures.entropy import mean_entropy
from duckrabbit.analysis.measures.error_consistency import error_consistency
from duckrabbit.analysis.measures.guidance_outcomes import guidance_outcomes
from duckrabbit.analysis.measures.label_rank import rank_summary
from duckrabbit.analysis.measures.noise_ceiling import model_ranking, noise_ceiling
from duckrabbit.analysis.measures.pair_outcomes import pair_outcomes, steering_effects
from duckrabbit.analysis.measures.pairwise_agreement import observer_matrix, pairwise_agreement
from duckrabbit.analysis.measures.per_stimulus import per_stimulus
from duckrabbit.analysis.measures.practice import practice_effect
from duckrabbit.analysis.measures.shape_bias import shape_bias
from duckrabbit.core.ordering import natural_key
from duckrabbit.core.provenance import library_versions
from duckrabbit.trials.clean import clean_trials, reading_notes
from duckrabbit.trials.columns import ANONYMOUS, KNOWN, SIMULATED
from duckrabbit.trials.diagnostics import Origin, format_notes
from duckrabbit.trials.labels import without_missing

FORMAT_VERSION = 1

STATISTICS: dict[str, Callable[[ConditionData], Any]] = {
    "agreement": mean_agreement,
    "above_chance": above_chance,
    "per_stimulus": per_stimulus,
    "machine_label_rank": rank_summary,
    "pairwise": pairwise_agreement,
    "ceiling": noise_ceiling,
    "model_ranking": model_ranking,
    "accuracy": accuracy,
    "error_consistency": error_consistency,
    "shape_bias": shape_bias,
    "practice": practice_effect,
    "guidance": guidance_outcomes,
    "pairs": pair_outcomes,
    "entropy": mean_entropy,
    "responses": responses.response_shares,
    "confidence": responses.confidence,
    "self_agreement": responses.self_agreement,
}
_TABLES = {
    "stimuli": tables.stimulus_table,
    "responses": tables.response_table,
    "rates": tables.rate_table,
    "observer_pairs": observer_matrix,
}
_TALLIES = {
    "best_worst": (RANKING, prestudies.best_worst_table, prestudies.best_and_worst),
    "free_labels": (FREE, prestudies.free_label_table, prestudies.free_labels),
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """`results` is what results.json holds; `trials` are the rows behind it and the `tables`."""

    results: dict[str, Any]
    tables: Mapping[str, pd.DataFrame] = field(repr=False)
    trials: pd.DataFrame = field(repr=False)


def analyze(
    trials: pd.DataFrame,
    *,
    machine: str | None = None,
    factors: Sequence[str] = (),
    exclusions: Exclusions | None = None,
    same_participants: bool = False,
) -> Analysis:
    """Analyse a trial table.

    `machine` names the model observer whose answers are the labels, and `factors` are further
    columns to compare by. With `same_participants`, an id in several studies is one person.
    Catch and practice trials count in no statistic. Nobody is excluded unless `exclusions` or the
    `excluded` column says so, and then the results are given both ways.
    """
    origin, rules, read = (
        Origin("The trial table"),
        exclusions or Exclusions(),
        reading_notes(trials),
    )
    table = clean_trials(trials, origin)
    # Unless the caller keeps the table, its memory is free as soon as it has been prepared.
    del trials
    # A further column must not be mistaken for one that the statistics add.
    table = table.rename(
        columns={name: f"{name}_" for name in (*ADDED, "hit", "answered", "guess", "cell")}
    )
    further = [name for name in table.columns if name not in KNOWN]
    table = table.assign(**{name: without_missing(table[name]) for name in further})
    asked = resolve_factors(table, [factors] if isinstance(factors, str) else factors)
    same = same_participants or read.get("same_participants", False)
    rows, models = prepare(table, origin, machine, rules, same)
    del table
    counted = rows if rows["counted"].all() else rows[rows["counted"]]
    out = rows.loc[rows["excluded"] != "", ["participant", "excluded"]].drop_duplicates()

    kept: dict[str, Block] = {}
    everyone, parts = {}, defaultdict(list)
    for name in sorted(counted["group"].unique(), key=natural_key):
        group = _rows(counted, counted["group"] == name)
        left = _rows(group, group["excluded"] == "")
        block, own = _condition(left if len(left) else group, models, _TABLES)
        everyone[name] = _condition(group, models, {})[0] if 0 < len(left) < len(group) else block
        kept |= {name: block} if len(left) else {}
        for key, part in own.items():
            parts[key].append(part.assign(condition=name, kind=block["kind"]))

    included = _rows(counted, counted["excluded"] == "")
    compared = compare(included, further, asked)
    results = {
        "format_version": FORMAT_VERSION,
        "simulated": bool((rows["kind"] == SIMULATED).any()),
        "machine": machine,
        "conditions": kept,
        **compared,
        "steering": steering_effects(included),
        "notes": [*read.get("notes", ()), *format_notes([origin]), *compared["notes"]],
        "exclusion_rules": {rule: v for rule, v in asdict(rules).items() if v not in (None, ())},
        "excluded": [
            {"participant": participant, "reason": reason}
            for participant, reason in sorted(out.itertuples(index=False, name=None))
        ],
        "versions": library_versions("numpy", "pandas", "scipy"),
    }
    if len(out):
        results["conditions_before_exclusion"] = everyone
        results["comparisons_before_exclusion"] = compare(counted, further, asked)["comparisons"]
    stacked = {key: pd.concat(own, ignore_index=True) for key, own in parts.items()}
    return Analysis(results, {"participants": tables.participant_table(rows), **stacked}, rows)


def _rows(trials: pd.DataFrame, wanted: "pd.Series[bool]") -> pd.DataFrame:
    """Select rows, and spare the copy of a large table where that is all of them."""
    return (trials if wanted.all() else trials[wanted]).reset_index(drop=True)


def _condition(
    trials: pd.DataFrame,
    models: pd.DataFrame,
    wanted: Mapping[str, Callable[[ConditionData], pd.DataFrame]],
) -> tuple[Block, dict[str, pd.DataFrame]]:
    choices = ConditionData(_rows(trials, trials["task"] == CHOICE), models)
    anonymous = (trials["participant"] == ANONYMOUS).any()
    block: Block = {
        "kind": trials["kind"].iloc[0],
        "n_participants": None if anonymous else trials["participant"].nunique(),
        "n_stimuli": trials["stimulus"].nunique(),
        "n_trials": len(trials),
        "n_missed": int((trials["response"] == "").sum()),
    }
    offered = choices if len(choices.trials) else ConditionData(trials, models)
    block["chance"] = chance(offered, np.ones(len(offered.trials), bool))
    lacking = {} if block["chance"] is not None else {"chance": "options"}
    own = {}
    for name, statistic in STATISTICS.items():
        try:
            if choices.trials.empty:
                raise MissingData("forced choices")
            block[name] = statistic(choices)
        except MissingData as need:
            lacking[name] = str(need)
    if len(choices.trials):
        own = {name: table(choices) for name, table in wanted.items()}
    for name, (task, tally, summary) in _TALLIES.items():
        asked = trials[trials["task"] == task]
        if (asked["response"] != "").any():
            own[name] = tally(asked)
            block[name] = summary(own[name])
        else:
            lacking[name] = "question"
    return {**block, "lacking": lacking}, own
