"""Mean agreement: how often participants choose the machine's label. Likewise the true label."""

import numpy as np
from scipy import stats

from duckrabbit.analysis.data.condition_data import Block, ConditionData, Marks
from duckrabbit.analysis.inference.intervals import Floats, exact_interval, mean_interval
from duckrabbit.analysis.inference.jackknife import mean_of_rates, total
from duckrabbit.analysis.inference.ttests import one_sample


def mean_agreement(condition: ConditionData) -> Block:
    """The mean over participants of the share of their trials that match the machine.

    `ci` covers participants and stimuli together. The t-test against chance, Cohen's d and the
    `pooled` binomial test treat the stimuli as fixed, as the papers do.
    """
    return _mean_rate(condition, *condition.scored("machine_label"))


def accuracy(condition: ConditionData) -> Block:
    """As mean agreement, for the true label, with each model's accuracy on the same trials."""
    hits, scored = condition.scored("true_label")
    models = {}
    for name in condition.answers.table.columns:
        answers = condition.answers.of(name)
        tries = scored & answers.notna().to_numpy()
        if tries.any():
            right = (answers == condition.trials["true_label"]).to_numpy() & tries
            models[name] = over_stimuli(condition, right, tries)
    return _mean_rate(condition, hits, scored) | {"models": models}


def over_stimuli(condition: ConditionData, hits: Marks, tries: Marks) -> Block:
    """A model's rate, in which each stimulus counts once however many people saw it."""
    stimulus = condition.units.stimulus
    seen = total(stimulus, tries)
    share = total(stimulus, hits)[seen > 0] / seen[seen > 0]
    return {
        "mean": float(share.mean()),
        "ci": exact_interval(share.sum(), len(share)),
        "n_stimuli": len(share),
    }


def chance(condition: ConditionData, scored: Marks) -> float | None:
    """What guessing scores: 1/options, averaged as agreement is, first within each participant."""
    if np.isnan(condition.guess[scored]).any():
        return None
    return float(rates(condition, np.where(scored, condition.guess, 0), scored).mean())


def rates(condition: ConditionData, hits: Floats | Marks, scored: Marks) -> Floats:
    """Return the rate of each participant who has a scored trial."""
    tries = total(condition.units.person, scored)
    shares: Floats = total(condition.units.person, hits)[tries > 0] / tries[tries > 0]
    return shares


def _mean_rate(condition: ConditionData, hits: Marks, scored: Marks) -> Block:
    units, level = condition.units, chance(condition, scored)
    own = np.empty(0) if condition.anonymous else rates(condition, hits, scored)
    count, tries = int(hits.sum()), int(scored.sum())
    guess = float(condition.guess[scored].mean())
    varied = {"participant": units.person[scored], "stimulus": units.stimulus[scored]}
    return {
        **mean_of_rates(units, hits, scored).as_share(),
        "sd": float(own.std(ddof=1)) if len(own) > 1 else None,
        "ci_over": [name for name, codes in varied.items() if np.ptp(codes)],
        "ci_participants_only": mean_interval(own, 0, 1),
        "chance": level,
        "n_trials": tries,
        **one_sample(own if level is not None else own[:0], level or 0),
        "pooled": {
            "mean": count / tries,
            "ci": exact_interval(count, tries),
            "p": None if level is None else float(stats.binomtest(count, tries, guess).pvalue),
        },
    }
