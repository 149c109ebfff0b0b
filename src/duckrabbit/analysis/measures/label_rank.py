"""Where the machine's label ranks among the labels that participants chose for each stimulus."""

import numpy as np
import pandas as pd

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData, look_up
from duckrabbit.analysis.inference.intervals import exact_interval, mean_interval

TOPS = (1, 5)


def machine_ranks(condition: ConditionData) -> pd.DataFrame:
    """Return a row for each stimulus that has one machine label and some answer.

    `ahead` labels were chosen more often than the machine's, and `level` as often, itself included.
    `rank` is the middle of the places that those share. Labels that nobody chose tie for last.
    """
    _, scored = condition.scored("machine_label")
    stimulus, size = condition.units.stimulus, len(condition.stimuli)
    labels = pd.Series(condition.codes(condition.trials["machine_label"])[scored])
    ends = labels.groupby(stimulus[scored]).agg(["min", "max"]).reindex(range(size), fill_value=-1)
    machine = np.where(ends["min"] == ends["max"], ends["min"], -1)
    own = look_up(condition.counts, np.arange(size), machine)
    counts, guessed = condition.counts.tocoo(), condition.guessed_counts
    chosen = np.bincount(counts.row, minlength=size)
    if guessed is None:
        offered = np.full(size, len(condition.labels))
    else:
        # A label that was never on offer still ranks, with those that nobody chose.
        offered = np.diff(guessed.indptr) + (look_up(guessed, np.arange(size), machine) == 0)
    ahead = np.bincount(counts.row, counts.data > own[counts.row], size)
    level = np.where(
        own > 0, np.bincount(counts.row, counts.data == own[counts.row], size), offered - chosen
    )
    table = pd.DataFrame({"ahead": ahead, "level": level, "n_labels": offered}, condition.stimuli)
    return table.assign(rank=ahead + (level + 1) / 2)[(machine >= 0) & (chosen > 0)]


def rank_summary(condition: ConditionData) -> Block:
    """The mean rank, and the shares of stimuli whose machine label is in the top 1 and top 5.

    A tie counts by the chance of winning it. Where foils change from trial to trial, the machine's
    label is offered more often than the others, and there is no simple level for guessing.
    """
    table = machine_ranks(condition)
    if table.empty:
        raise MissingData("one machine_label for each stimulus")
    known = condition.fixed_options
    block: Block = {
        "n_stimuli": len(table),
        "mean": float(table["rank"].mean()),
        "ci": mean_interval(table["rank"], 1, table["n_labels"].max()),
        "guessing": float((table["n_labels"].mean() + 1) / 2) if known else None,
    }
    for top in TOPS:
        credit = ((top - table["ahead"]) / table["level"]).clip(0, 1)
        block[f"top_{top}"] = {
            "mean": float(credit.mean()),
            "ci": exact_interval(credit.sum(), len(credit)),
            "guessing": float((top / table["n_labels"]).clip(upper=1).mean()) if known else None,
        }
    return block
