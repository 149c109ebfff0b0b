"""What participants answered, whatever the machine said: favourite labels, confidence, repeats."""

import numpy as np

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData, matches
from duckrabbit.analysis.inference.jackknife import mean_of_rates, pooled, total
from duckrabbit.analysis.measures.pairwise_agreement import alike

MOST_LABELS = 12


def response_shares(condition: ConditionData) -> list[Block]:
    """The share of all trials that each of the commonest labels took."""
    counts, guessed = condition.counts.sum(0), condition.guessed_counts
    if not counts.any():
        raise MissingData("response")
    size = len(condition.response)
    expected = None if guessed is None else guessed.sum(0) / size
    return [
        {
            "label": condition.labels[code],
            **pooled(condition.units, condition.response == code, np.ones(size)).as_share(),
            "guessing": None if expected is None else float(expected[code]),
        }
        for code in np.argsort(-counts, kind="stable")[:MOST_LABELS]
        if counts[code]
    ]


def confidence(condition: ConditionData) -> Block:
    """The mean rating: of all answers, of those that match the machine, and of the others."""
    ratings = condition.trials["confidence"].to_numpy(float)
    rated = ~np.isnan(ratings)
    if not rated.any():
        raise MissingData("confidence")
    hits, scored = matches(condition.trials, "machine_label")
    parts = {"all": rated, "agreeing": rated & hits, "disagreeing": rated & scored & ~hits}
    return {
        name: mean_of_rates(condition.units, np.where(part, ratings, 0), part).as_number(np.inf)
        for name, part in parts.items()
        if part.any()
    }


def self_agreement(condition: ConditionData) -> Block:
    """Where a participant saw a stimulus again, how often the two answers were the same."""
    cell, response = condition.units.cell, condition.response
    others = total(cell, np.ones(len(cell)))[cell] - 1
    if not others.any():
        raise MissingData("repeated trials")
    same = (alike(cell, response) - 1) * (response >= 0)
    return pooled(condition.units, same, others).as_share() | {"n_pairs": int(others.sum() // 2)}
