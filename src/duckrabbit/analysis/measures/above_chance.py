"""The shares of participants and of stimuli above chance, as Zhou & Firestone (2019) counted them.

People who only guess would often count as above chance too. Each share therefore comes with the
share that such "blindfolded" people would reach in the same design (Dujmović et al. 2020).
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy import stats

from duckrabbit.analysis.base.built_in import BuiltInStatistic, Context, Row
from duckrabbit.analysis.base.number_format import p_value, percent
from duckrabbit.analysis.base.phrases import ci_clause, html
from duckrabbit.analysis.data.condition_data import Block, ConditionData, Mask, MissingData
from duckrabbit.analysis.inference.intervals import Floats, exact_interval
from duckrabbit.analysis.inference.jackknife import Codes, sum_by

# A smaller difference from chance is rounding error.
_TINY = 1e-9


class AboveChance(BuiltInStatistic):
    """The shares above chance. A participant or stimulus exactly at chance counts half.

    Each share is tested against the blindfolded one, which is seldom 50%.
    """

    name = "above_chance"
    methods = (
        "Following Zhou and Firestone (2019), we also counted the participants and stimuli above "
        "chance, with those exactly at chance counting half. We tested each share against the one "
        "that guessing would produce in this design (Dujmović et al., 2020), with exact binomial "
        "tests and intervals."
    )

    def compute(self, condition: ConditionData) -> Block:
        hits, scored = condition.score("machine_label")
        n_options = condition.trials["n_options"].to_numpy(float)[scored]
        if np.isnan(n_options).any():
            raise MissingData("options")
        stimuli = _share_above_chance(condition.units.stimulus[scored], hits[scored], n_options)
        people = dict.fromkeys(stimuli)
        if not condition.anonymous:
            people = _share_above_chance(condition.units.person[scored], hits[scored], n_options)
        return {
            "participants": people["share"],
            "stimuli": stimuli["share"],
            "blindfolded": people["blindfolded"],
            "blindfolded_stimuli": stimuli["blindfolded"],
            **{
                key: {"participants": people[key], "stimuli": stimuli[key]}
                for key in ("ci", "p", "counts")
            },
        }

    def estimates(self, result: Block, context: Context) -> Iterator[Row]:
        for key, units, baseline in _counted_units(result, context):
            yield Row(
                f"{units.capitalize()} above chance", result[key], result["ci"][key], baseline
            )

    def finding(self, result: Block, context: Context) -> Iterator[Markup]:
        # This follows the finding on mean agreement, which a pair study does not have.
        if "pairs" not in context.block and (context.block["n_participants"] or 0) > 1:
            yield html(
                "Counted the other way, {} of them were above chance; blindfolded, {} would be.",
                percent(result["participants"]),
                percent(result["blindfolded"]),
            )

    def apa_sentences(self, result: Block, context: Context) -> Iterator[Markup]:
        for key, units, baseline in _counted_units(result, context):
            yield html(
                "Of the {}, {} were above chance{}, where guessing would give {}, binomial "
                "<i>p</i> {}.",
                units,
                percent(result[key]),
                ci_clause(result["ci"][key]),
                percent(baseline),
                p_value(result["p"][key]),
            )


def blindfolded(n_trials: dict[int, int]) -> float:
    """Return the exact probability that somebody who guesses counts as above chance.

    `n_trials` maps a number of options to the number of trials that had so many.
    """
    binomials = (
        stats.binom.pmf(np.arange(n + 1), n, 1 / n_options) for n_options, n in n_trials.items()
    )
    # The probability of each total number of hits, from 0 up.
    probs = reduce(np.convolve, binomials)
    expected = sum(n / n_options for n_options, n in n_trials.items())
    return float(probs @ _credit(np.arange(len(probs), dtype=np.float64) - expected))


def _credit(excess_hits: Floats) -> Floats:
    """Return 1 above chance, 0.5 exactly at chance, and 0 below."""
    return np.where(np.abs(excess_hits) < _TINY, 0.5, excess_hits > 0)


def _share_above_chance(unit: Codes, hits: Mask, n_options: Floats) -> Block:
    """Count the units above chance. `unit` is each trial's participant, or its stimulus."""
    unit = pd.factorize(unit)[0]
    n_hits, n_trials = sum_by(unit, hits), np.bincount(unit)
    credit = _credit(n_hits - sum_by(unit, 1 / n_options))
    baseline = _blindfolded_share(unit, n_options)
    n_above, n_units = float(credit.sum()), len(credit)
    # The binomial test needs a whole number, so a half is rounded toward the null hypothesis.
    rounded = math.floor(n_above) if n_above > baseline * n_units else math.ceil(n_above)
    return {
        "share": n_above / n_units,
        "blindfolded": baseline,
        "ci": exact_interval(n_above, n_units),
        "p": float(stats.binomtest(rounded, n_units, baseline).pvalue),
        "counts": {
            "above": int((credit == 1).sum()),
            "at": int((credit == 0.5).sum()),
            "below": int((credit == 0).sum()),
            "agreeing_on_half_or_more": int((2 * n_hits >= n_trials).sum()),
        },
    }


def _blindfolded_share(unit: Codes, n_options: Floats) -> float:
    """Average `blindfolded` over the units, computing it once for each distinct design."""
    sizes, size_code = np.unique(n_options.astype(int), return_inverse=True)
    # A unit's design is how many of its trials had each number of options.
    designs = np.zeros((unit.max() + 1, len(sizes)), int)
    np.add.at(designs, (unit, size_code), 1)
    designs, n_units = np.unique(designs, axis=0, return_counts=True)
    probs = [blindfolded(dict(zip(sizes.tolist(), row, strict=True))) for row in designs.tolist()]
    return float(np.clip(np.average(probs, weights=n_units), 0, 1))


def _counted_units(result: Block, context: Context) -> Iterator[tuple[str, str, float]]:
    """Yield the key of each share that there is, the word for its units, and its baseline."""
    if result["participants"] is not None:
        yield "participants", f"{context.observer}s", result["blindfolded"]
    yield "stimuli", "stimuli", result["blindfolded_stimuli"]
