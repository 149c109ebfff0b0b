"""Error consistency (Geirhos et al. 2020): Cohen's κ on right and wrong, averaged over pairs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from duckrabbit.analysis.data.condition_data import Block, ConditionData, Marks, MissingData
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.analysis.inference.jackknife import Codes, Estimate, total

_ENTRIES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class _Record:
    """Observers by stimuli: 1 where one has `seen` the other, and the share that was `right`."""

    seen: sparse.csr_array
    right: sparse.csr_array


def error_consistency(condition: ConditionData) -> Block:
    """Between people, and between people and each model. Independent observers score 0.

    A missed trial is wrong. A pair counts on the stimuli that both saw, and not at all if both
    were always right or always wrong there, since κ is then 0/0.
    """
    hits, scored = condition.scored("true_label")
    if condition.anonymous:
        raise MissingData("participant")
    units, answers = condition.units, condition.answers
    people = _record(units.person, units.stimulus, hits, scored)
    human = _mean_kappa(condition, people, people)
    models = {}
    for name in answers.table.columns:
        given = answers.of(name)
        right = (given == condition.trials["true_label"]).to_numpy()
        model = _record(
            np.zeros_like(units.person), units.stimulus, right, scored & given.notna().to_numpy()
        )
        if estimate := _mean_kappa(condition, people, model):
            models[name] = {
                **estimate.as_number(),
                "minus_ceiling": human and (estimate - human).as_number(2),
            }
    if not human and not models:
        raise MissingData("two observers who share stimuli, and err on some")
    return {
        "human_human": human and human.value,
        "models": {name: model["mean"] for name, model in models.items()},
        "ci": {
            "human_human": human and human.as_number()["ci"],
            "models": {name: model["ci"] for name, model in models.items()},
        },
        "minus_ceiling": {name: model["minus_ceiling"] for name, model in models.items()},
        "guessing": 0.0,
    }


def _record(observer: Codes, stimulus: Codes, hits: Marks, scored: Marks) -> _Record:
    shape, places = (observer.max() + 1, stimulus.max() + 1), (observer[scored], stimulus[scored])
    tries = sparse.csr_array((np.ones(scored.sum()), places), shape)
    right = sparse.csr_array((hits[scored].astype(float), places), shape)
    return _Record(tries.sign(), sparse.csr_array(right.multiply(tries.power(-1))))


def _mean_kappa(condition: ConditionData, people: _Record, others: _Record) -> Estimate | None:
    """Average κ = 2(nb − ac) / (n(a + c) − 2ac) over each person with each of the `others`.

    Of n shared stimuli, the person got a right, the other c, and both b. Leaving a stimulus out
    is approximated by κ's derivatives, which spares computing every pair anew for each stimulus.
    """
    units, mutual = condition.units, people is others
    person, stimulus = units.of_cells(units.person), units.of_cells(units.stimulus)
    size = people.seen.shape[0]
    sums, pairs, pull = np.zeros(size), np.zeros(size), np.zeros(len(person))
    step = max(1, _ENTRIES_AT_ONCE // max(others.seen.shape))
    seen_by, right_by = others.seen.T.tocsr(), others.right.T.tocsr()
    for start in range(0, size, step):
        part = slice(start, start + step)
        seen, right = people.seen[part], people.right[part]
        n, a, c, b = (
            (own @ theirs).toarray()
            for own, theirs in (
                (seen, seen_by),
                (right, seen_by),
                (seen, right_by),
                (right, right_by),
            )
        )
        room = n * (a + c) - 2 * a * c
        counts = (n > 1) & (room > 1e-9)
        if mutual:
            counts[np.arange(len(n)), np.arange(start, start + len(n))] = False
        scale = np.divide(1, room, out=np.zeros(room.shape), where=counts)
        kappa = 2 * (n * b - a * c) * scale
        sums[part], pairs[part] = kappa.sum(1), counts.sum(1)

        by_n, by_b = (2 * b - kappa * (a + c)) * scale, 2 * n * scale
        by_a, by_c = ((-2 * x - kappa * (n - 2 * x)) * scale for x in (c, a))
        cells = np.flatnonzero(person // step == start // step)
        at = (person[cells] - start, stimulus[cells])
        if_seen = _weighted(by_n, seen_by, *at) + _weighted(by_c, right_by, *at)
        if_right = _weighted(by_a, seen_by, *at) + _weighted(by_b, right_by, *at)
        pull[cells] = if_seen * seen[at] + if_right * right[at]
    if not pairs.any():
        return None
    return _estimate(sums, pairs, pull, stimulus, 2 if mutual else 1)


def _weighted(
    weights: Floats, observers: sparse.csr_array, person: Codes, stimulus: Codes
) -> Floats:
    """For each cell, sum its person's `weights` over the `observers` of its stimulus."""
    shown, column = np.unique(stimulus, return_inverse=True)
    return np.asarray((observers[shown] @ weights.T)[column, person], float)


def _estimate(sums: Floats, pairs: Floats, pull: Floats, stimulus: Codes, reach: int) -> Estimate:
    """`reach` is 2 where a person stands on both sides of the pairs."""
    value, left = float(sums.sum() / pairs.sum()), pairs.sum() - reach * pairs
    without = np.divide(
        reach * (value * pairs - sums), left, out=np.zeros(len(left)), where=left > 0
    )
    count = stimulus.max() + 1
    shift = -pull / pairs.sum() * count / max(count - 1, 1)
    return Estimate(
        value, [np.where(pairs > 0, without, np.nan), total(stimulus, shift), reach * shift]
    )
