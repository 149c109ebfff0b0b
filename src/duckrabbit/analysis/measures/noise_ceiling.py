"""How well people predict each other, and how close each model comes to that."""

import numpy as np
from scipy import sparse

from duckrabbit.analysis.data.condition_data import (
    Block,
    ConditionData,
    Marks,
    MissingData,
    look_up,
)
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.analysis.inference.jackknife import Codes, Estimate, pooled
from duckrabbit.analysis.measures.pairwise_agreement import model_matches, others_answers

_ENTRIES_AT_ONCE = 2_000_000


def noise_ceiling(condition: ConditionData) -> Block:
    """The share of answers that another person, and that the other people's majority, predicts.

    `upper_bound` counts the majority of everyone, one's own answer included: no model that gives
    one label to each stimulus can do better on these data.
    """
    tries = _seen_by_two(condition)
    others, everyone = _majority(condition)
    return {
        "human_human": _another_person(condition, tries).as_share(),
        "majority_of_others": pooled(condition.units, others * tries, tries).as_share(),
        "upper_bound": pooled(condition.units, everyone * tries, tries).as_share(),
        "n_stimuli": len(np.unique(condition.units.stimulus[tries])),
    }


def model_ranking(condition: ConditionData) -> list[Block]:
    """Rank the models by their agreement with people, on the stimuli that all of them answered.

    A model that answered under half as many as another is not ranked, or it would shrink that set.

    Each difference is paired by participant and by stimulus, so it is far more precise than the
    two intervals that it lies between would suggest.
    """
    answers = condition.answers
    if answers.table.empty:
        raise MissingData("rows of kind model")
    answered = answers.table.notna()
    answered = answered.loc[:, 2 * answered.sum() >= answered.sum().max()]
    tries = _seen_by_two(condition) & answered.all(axis=1).to_numpy()[answers.row]
    if not tries.any():
        raise MissingData("stimuli that every model answered")
    hits = {name: model_matches(condition, answers, name)[0] & tries for name in answered.columns}
    counts = {name: int(own.sum()) for name, own in hits.items()}
    names = sorted(hits, key=lambda name: -counts[name])
    human, best = _another_person(condition, tries), pooled(condition.units, hits[names[0]], tries)
    ranking, above, size = [], None, len(np.unique(condition.units.stimulus[tries]))
    for name in names:
        own = pooled(condition.units, hits[name], tries)
        ranking.append(
            {
                "model": name,
                "rank": 1 + sum(count > counts[name] for count in counts.values()),
                "agreement": own.as_share(),
                "ceiling": human.as_share(),
                "n_stimuli": size,
                "minus_ceiling": (own - human).as_number(),
                "minus_best": above and (own - best).as_number(),
                "minus_model_above": above and (own - above).as_number(),
            }
        )
        above = own
    return ranking


def _seen_by_two(condition: ConditionData) -> Marks:
    tries = others_answers(condition)[1] > 0
    if not tries.any():
        raise MissingData("two participants on one stimulus")
    return tries


def _another_person(condition: ConditionData, tries: Marks) -> Estimate:
    """Each trial weighs the same, as it does for a model, however many people saw its stimulus."""
    same, everyone = others_answers(condition)
    return pooled(condition.units, tries * same / np.maximum(everyone, 1), tries, paired=True)


def _majority(condition: ConditionData) -> tuple[Floats, Floats]:
    """For each trial, the chance that its answer is the commonest: among others, and among all."""
    units, response, counts = condition.units, condition.response, condition.counts
    given = response >= 0
    stimulus = units.of_cells(units.stimulus)
    places = (units.cell[given], response[given])
    own = sparse.csr_array((np.ones(given.sum()), places), (len(stimulus), counts.shape[1]))
    others = np.zeros(len(response))
    # A row for every cell at once would take hundreds of megabytes for a million trials.
    step = max(1, _ENTRIES_AT_ONCE // max(1, int(np.diff(counts.indptr).max())))
    for start in range(0, len(stimulus), step):
        part, trials = slice(start, start + step), units.cell // step == start // step
        without = counts[stimulus[part]] - own[part]
        others[trials] = _wins(without, units.cell[trials] - start, response[trials])
    return others, _wins(counts, units.stimulus, response)


def _wins(counts: sparse.csr_array, row: Codes, response: Codes) -> Floats:
    """The chance that each response is the commonest of its row, if ties are drawn by lot."""
    entries, most = counts.tocoo(), np.zeros(counts.shape[0])
    np.maximum.at(most, entries.row, entries.data)
    tied = np.bincount(entries.row, entries.data == most[entries.row], len(most))
    own = look_up(counts, row, response)
    return np.asarray(((own == most[row]) & (own > 0)) / np.maximum(tied[row], 1), float)
