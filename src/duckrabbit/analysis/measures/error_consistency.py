"""Error consistency (Geirhos et al. 2020): do two observers err on the same stimuli?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from scipy import sparse

from duckrabbit.analysis.base.built_in import BuiltInStatistic, Context, Row
from duckrabbit.analysis.base.number_format import bounded
from duckrabbit.analysis.base.phrases import ci_clause, html
from duckrabbit.analysis.data.condition_data import Block, ConditionData, Mask, MissingData
from duckrabbit.analysis.inference.intervals import Floats
from duckrabbit.analysis.inference.jackknife import Codes, Estimate, Units, sum_by

_ENTRIES_AT_ONCE = 2_000_000


class ErrorConsistency(BuiltInStatistic):
    """Cohen's κ on right and wrong, averaged over pairs of people, and of a person and a model.

    Independent observers score 0. A missed trial is wrong. A pair is compared on the stimuli that
    both saw. It is left out if both were always right or always wrong there, since κ is then 0/0.
    """

    name = "error_consistency"
    columns_last = True
    model_headers = (("error_consistency", "Error consistency", "bounded"),)
    methods = (
        "Error consistency is Cohen’s κ on right and wrong answers, averaged over pairs of "
        "observers (Geirhos et al., 2020)."
    )

    def compute(self, condition: ConditionData) -> Block:
        hits, scored = condition.score("true_label")
        if condition.anonymous:
            raise MissingData("participant")
        units = condition.units
        people = _Observers.of(units.person, units.stimulus, hits, scored)
        human = _mean_kappa(units, people, people)
        models = {}
        for name in condition.model_answers.table.columns:
            answers = condition.model_answers.per_trial(name)
            correct = (answers == condition.trials["true_label"]).to_numpy()
            answered = scored & answers.notna().to_numpy()
            model = _Observers.of(np.zeros_like(units.person), units.stimulus, correct, answered)
            if kappa := _mean_kappa(units, people, model):
                models[name] = {
                    **kappa.as_number(),
                    "minus_ceiling": human and (kappa - human).as_number(2),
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

    def estimates(self, result: Block, context: Context) -> Iterator[Row]:
        measure = f"Error consistency κ between {context.observer}s"
        yield Row(measure, result["human_human"], result["ci"]["human_human"], 0, "bounded")

    def model_columns(self, result: Block) -> dict[str, Block]:
        return {
            model: {
                "error_consistency": {"mean": kappa, "ci": result["ci"]["models"][model]},
                "error_consistency_minus_ceiling": result["minus_ceiling"][model],
            }
            for model, kappa in result["models"].items()
        }

    def apa_sentences(self, result: Block, context: Context) -> Iterator[Markup]:
        if result["human_human"] is not None:
            yield html(
                "Error consistency between {}s was κ = {}{}.",
                context.observer,
                bounded(result["human_human"]),
                ci_clause(result["ci"]["human_human"], "bounded"),
            )


@dataclass(frozen=True, eq=False)
class _Observers:
    """Two matrices of shape (observers, stimuli).

    Attributes:
        seen: 1 where the observer had a trial with the stimulus.
        correct: The share of those trials that were correct; 0 or 1 unless it was repeated.
    """

    seen: sparse.csr_array
    correct: sparse.csr_array

    @classmethod
    def of(cls, observer: Codes, stimulus: Codes, hits: Mask, scored: Mask) -> "_Observers":
        shape = (observer.max() + 1, stimulus.max() + 1)
        positions = (observer[scored], stimulus[scored])
        n_trials = sparse.csr_array((np.ones(scored.sum()), positions), shape)
        n_correct = sparse.csr_array((hits[scored].astype(float), positions), shape)
        return cls(n_trials.sign(), sparse.csr_array(n_correct.multiply(n_trials.power(-1))))


def _mean_kappa(units: Units, people: _Observers, others: _Observers) -> Estimate | None:
    """Average κ over all pairs of one of the `people` and one of the `others`; None if no pair.

    If a pair share n stimuli, of which the person got a right, the other c, and both b, then

        κ = 2(nb − ac) / (n(a + c) − 2ac).

    The jackknife needs the change in κ without each stimulus. That is approximated by κ's
    derivatives, which spares computing every pair anew for each stimulus.
    """
    among_people = people is others
    person, stimulus = units.per_cell(units.person), units.per_cell(units.stimulus)
    n_people = people.seen.shape[0]
    kappa_sums, n_pairs = np.zeros(n_people), np.zeros(n_people)
    # For each cell: how much it adds to the sum of its person's κs.
    influence = np.zeros(len(person))
    others_seen, others_correct = others.seen.T.tocsr(), others.correct.T.tocsr()
    # People are taken in batches, since a matrix of all pairs may not fit in memory.
    batch_size = max(1, _ENTRIES_AT_ONCE // max(others.seen.shape))
    for start in range(0, n_people, batch_size):
        batch = slice(start, start + batch_size)
        seen, correct = people.seen[batch], people.correct[batch]
        n = (seen @ others_seen).toarray()
        a = (correct @ others_seen).toarray()
        c = (seen @ others_correct).toarray()
        b = (correct @ others_correct).toarray()
        denominator = n * (a + c) - 2 * a * c
        valid = (n > 1) & (denominator > 1e-9)
        if among_people:
            # Nobody is paired with themselves.
            valid[np.arange(len(n)), np.arange(start, start + len(n))] = False
        scale = np.divide(1, denominator, out=np.zeros(denominator.shape), where=valid)
        kappa = 2 * (n * b - a * c) * scale
        kappa_sums[batch], n_pairs[batch] = kappa.sum(1), valid.sum(1)

        # The derivatives of κ by n, b, a and c.
        d_n, d_b = (2 * b - kappa * (a + c)) * scale, 2 * n * scale
        d_a, d_c = ((-2 * x - kappa * (n - 2 * x)) * scale for x in (c, a))
        cells = np.flatnonzero(person // batch_size == start // batch_size)
        at = (person[cells] - start, stimulus[cells])
        if_seen = _sum_over(d_n, others_seen, *at) + _sum_over(d_c, others_correct, *at)
        if_correct = _sum_over(d_a, others_seen, *at) + _sum_over(d_b, others_correct, *at)
        influence[cells] = if_seen * seen[at] + if_correct * correct[at]
    if not n_pairs.any():
        return None
    return _estimate(kappa_sums, n_pairs, influence, stimulus, 2 if among_people else 1)


def _sum_over(weights: Floats, others: sparse.csr_array, person: Codes, stimulus: Codes) -> Floats:
    """For each cell, return Σ weights[person, o] × others[stimulus, o] over other observers o."""
    distinct, row = np.unique(stimulus, return_inverse=True)
    return np.asarray((others[distinct] @ weights.T)[row, person], float)


def _estimate(
    kappa_sums: Floats, n_pairs: Floats, influence: Floats, stimulus: Codes, sides: int
) -> Estimate:
    """Return the mean κ with its jackknife shifts.

    `sides` is 2 for pairs of two people, since leaving one out also removes them from the others'
    pairs. It is 1 for pairs of a person and a model.
    """
    mean, pairs_left = float(kappa_sums.sum() / n_pairs.sum()), n_pairs.sum() - sides * n_pairs
    person_shifts = np.divide(
        sides * (mean * n_pairs - kappa_sums),
        pairs_left,
        out=np.zeros(len(pairs_left)),
        where=pairs_left > 0,
    )
    n_stimuli = stimulus.max() + 1
    shifts = -influence / n_pairs.sum() * n_stimuli / max(n_stimuli - 1, 1)
    return Estimate(
        mean,
        [np.where(n_pairs > 0, person_shifts, np.nan), sum_by(stimulus, shifts), sides * shifts],
    )
