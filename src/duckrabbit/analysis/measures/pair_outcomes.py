"""Pair outcomes (Wei et al. 2025): did two partners see one image differently, and as intended?"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from markupsafe import Markup

from duckrabbit.analysis.base.built_in import (
    MOST_CONDITIONS_IN_CHART,
    BuiltInStatistic,
    Chart,
    Context,
    Row,
    rows_by_key,
)
from duckrabbit.analysis.base.number_format import counted, interval, percent, points
from duckrabbit.analysis.base.phrases import ci_clause, html, share_with_baseline
from duckrabbit.analysis.data.condition_data import Block, ConditionData, Mask, MissingData
from duckrabbit.analysis.inference.jackknife import Units, pooled
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES, outcomes_sentence
from duckrabbit.trials.columns import BEFORE, CONTROL, PAIR_CONDITIONS, SIMULATED, STEERED

_WARNING_BY_NUMBER_OF_PAIRS = {
    1: " With one pair, the intervals speak of other images, not of other people.",
    **dict.fromkeys((2, 3), " So few pairs say little of other people, hence the wide intervals."),
}


class PairOutcomes(BuiltInStatistic):
    """Success: the two chose different targets. Bias: the same one. Failure: either chose neither.

    Two people who toss a coin between the targets already succeed half of the time. Only the
    targeted ratio shows steering: the share of successes in which each chose their own target.
    The intervals are over pairs and stimuli together.
    """

    name = "pairs"
    methods = (
        "A pair’s trial is a success if the partners chose different targets, biased if they chose "
        "the same one, and a failure if either chose neither. The targeted ratio is the share of "
        "successes in which each chose their own target."
    )

    def compute(self, condition: ConditionData) -> Block:
        partnered = condition.trials[condition.trials["partner"] != ""]
        if partnered.empty:
            raise MissingData("partner and assigned_target")
        pair_trials = _pair_trials(partnered)
        if pair_trials.empty:
            raise MissingData("both partners' answers to a stimulus with two targets")
        result = _shares(pair_trials) | {"n_unmatched": len(partnered) - 2 * len(pair_trials)}
        if pair_trials["round"].nunique() > 1:
            rounds = pair_trials.groupby("round")
            result["by_round"] = {str(name): _shares(rows) for name, rows in rounds}
        return result

    def across_conditions(self, trials: pd.DataFrame) -> Block:
        return {"steering": steering_effects(trials)}

    def estimates(self, result: Block, context: Context) -> Iterator[Row]:
        rounds = {f", round {name}": shares for name, shares in result.get("by_round", {}).items()}
        for when, shares in ({"": result} | rounds).items():
            measures = {key: f"Pair {key}{when}" for key in OUTCOMES}
            measures["targeted_ratio"] = f"Targeted ratio{when}"
            measures["intended"] = f"Split as intended{when}"
            yield from rows_by_key(measures, shares)

    def finding(self, result: Block, context: Context) -> Iterator[Markup]:
        if "by_round" not in result:
            yield _finding(result, "Partners")
        for name, shares in result.get("by_round", {}).items():
            yield _finding(shares, f"In round {name}, partners")

    def overall_findings(self, results: Block) -> Iterator[Markup]:
        return map(_steering_finding, results["steering"])

    def apa_sentences(self, result: Block, context: Context) -> Iterator[Markup]:
        yield outcomes_sentence(result, "pair trials")
        if result["targeted_ratio"] is not None:
            yield html(
                "The targeted ratio was {}{}, against 50% without steering.",
                percent(result["targeted_ratio"]),
                ci_clause(result["ci"]["targeted_ratio"]),
            )

    def charts(self, result: Block, context: Context) -> Iterator[Chart]:
        rounds = [(f"Round {name}", shares) for name, shares in result.get("by_round", {}).items()]
        rows = rounds or [("All pairs", result)]
        if "success" in result["guessing"]:
            rows.append(("Guessing", result["guessing"]))
        caption = (
            "Partners chose different targets (success), the same (bias) or neither (failure)."
        )
        yield Chart("pairs", caption, "guidance.outcome_bars", (rows, "pair trials"))

    def overview_charts(self, conditions: Mapping[str, Context]) -> Iterator[Chart]:
        rows = [
            (name, context.block[self.name])
            for name, context in conditions.items()
            if self.name in context.block
        ]
        caption = (
            "What partners answered, and how often a split went the intended way. "
            "The intervals cover pairs and stimuli together."
        )
        if len(rows) > 1:
            data = (rows[:MOST_CONDITIONS_IN_CHART],)
            yield Chart("steering", caption, "guidance.steering", data, order=-1)


def steering_effects(trials: pd.DataFrame) -> list[Block]:
    """Compare the steered stimuli with round one and with the controls, within the same pairs.

    Each difference has its interval over pairs and stimuli together.
    """
    effects = []
    partnered = trials[(trials["partner"] != "") & trials["condition"].isin(PAIR_CONDITIONS)]
    for kind, of_kind in partnered.groupby("kind", observed=True):
        pair_trials = pd.concat(
            _pair_trials(rows).assign(condition=name) for name, rows in of_kind.groupby("condition")
        )
        # Only the pairs that reached the steered stimuli count, on both sides of a difference.
        pair = pair_trials.groupby(["participant", "partner"]).ngroup()
        pair_trials = pair_trials[pair.isin(pair[pair_trials["condition"] == STEERED])]
        if pair_trials.empty:
            continue
        units, rates = _units(pair_trials), _hits_and_tries(pair_trials)
        for other in (BEFORE, CONTROL):
            sides = [(pair_trials["condition"] == name).to_numpy() for name in (STEERED, other)]
            differences = {}
            for key, (hits, tries) in rates.items():
                if all((tries & side).any() for side in sides):
                    steered, unsteered = (pooled(units, hits & s, tries & s) for s in sides)
                    differences[key] = (steered - unsteered).as_number()
            if differences:
                about = {"kind": kind, "steered_minus": other}
                effects.append({**about, "n_pairs": int(units.person.max() + 1), **differences})
    return effects


def _pair_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each time that both partners answered a stimulus with two targets.

    The second partner's columns end in `_2`. `steered` says whether the two were assigned different
    targets. If so, `a` is the first partner's and `b` the second's; if not, they are the image's.
    """
    trials = trials.sort_values(["trial", "response"])
    # If a stimulus was repeated, one partner's first showing goes with the other's first.
    showing = trials.groupby(["round", "participant", "partner", "stimulus"]).cumcount()
    keys = ["round", "stimulus", "showing", "participant", "partner"]
    trials = trials.assign(showing=showing)[
        [*keys, "target_a", "target_b", "response", "assigned_target", "n_options"]
    ]
    mirrored = trials.rename(columns={"participant": "partner", "partner": "participant"})
    both = trials[trials["participant"] < trials["partner"]].merge(
        mirrored.drop(columns=["target_a", "target_b"]), on=keys, suffixes=("", "_2")
    )
    first, second = both["assigned_target"], both["assigned_target_2"]
    steered = (first != "") & (second != "") & (first != second)
    both = both.assign(
        steered=steered,
        a=first.where(steered, both["target_a"]),
        b=second.where(steered, both["target_b"]),
    )
    return both[(both["a"] != "") & (both["b"] != "") & (both["a"] != both["b"])]


def _units(pair_trials: pd.DataFrame) -> Units:
    """Return the sampling units for the jackknife, with each pair in the place of a person."""
    pair = pair_trials.groupby(["participant", "partner"]).ngroup()
    return Units.of(pair, pair_trials["stimulus"])


def _hits_and_tries(pair_trials: pd.DataFrame) -> dict[str, tuple[Mask, Mask]]:
    """Return, for each share, the trials in its numerator and those in its denominator."""
    first_a, first_b, second_a, second_b = (
        (pair_trials[response] == pair_trials[target]).to_numpy()
        for response in ("response", "response_2")
        for target in "ab"
    )
    success = (first_a & second_b) | (first_b & second_a)
    bias = (first_a & second_a) | (first_b & second_b)
    steered, every = pair_trials["steered"].to_numpy(), np.ones(len(pair_trials), bool)
    intended = first_a & second_b & steered
    return {
        "success": (success, every),
        "bias": (bias, every),
        "failure": (~success & ~bias, every),
        "targeted_ratio": (intended, success & steered),
        "intended": (intended, steered),
    }


def _shares(pair_trials: pd.DataFrame) -> Block:
    """Summarise rows of `_pair_trials`."""
    units, rates = _units(pair_trials), _hits_and_tries(pair_trials)
    shares = {
        key: pooled(units, hits, tries).as_share()
        for key, (hits, tries) in rates.items()
        if tries.any()
    }
    # The probability that two guessers give one particular pair of answers.
    p = float(np.mean(1 / (pair_trials["n_options"] * pair_trials["n_options_2"]).to_numpy()))
    guessing = {"success": 2 * p, "bias": 2 * p, "failure": 1 - 4 * p, "intended": p}
    return {
        **{key: shares[key]["mean"] if key in shares else None for key in rates},
        "ci": {key: share["ci"] for key, share in shares.items()},
        "guessing": ({} if np.isnan(p) else guessing) | {"targeted_ratio": 0.5},
        "counts": {key: int(rates[key][0].sum()) for key in (*OUTCOMES, "intended")},
        "n_pairs": int(units.person.max() + 1),
        "n_trials": len(pair_trials),
        "n_aimed_splits": int(rates["targeted_ratio"][1].sum()),
    }


def _finding(shares: Block, subject: str) -> Markup:
    success = share_with_baseline(
        shares["success"],
        shares["ci"]["success"],
        "guessing",
        shares["guessing"].get("success"),
        f"of {counted(shares['n_trials'], 'shared trial')}",
    )
    sentence = html("{} chose different targets on {}", subject, success)
    if shares["targeted_ratio"] is None:
        return sentence + "."
    ratio = share_with_baseline(
        shares["targeted_ratio"],
        shares["ci"]["targeted_ratio"],
        "no steering",
        0.5,
        f"of {counted(shares['n_aimed_splits'], 'split')}",
    )
    return sentence + html(", and each their own (the targeted ratio) in {}.", ratio)


def _steering_finding(effect: Block) -> Markup:
    """State one entry of `steering_effects`."""
    names = {"targeted_ratio": "the targeted ratio", "success": "success", "failure": "failure"}
    changes = [
        html(
            "{} by <strong>{}</strong> {}",
            name,
            points(effect[key]["mean"]),
            interval(effect[key]["ci"], "points"),
        )
        for key, name in names.items()
        if key in effect
    ]
    return html(
        "Against {}, steering changed {} points, in {}{}.{}",
        "round one" if effect["steered_minus"] == BEFORE else "the controls",
        Markup(", ").join(changes),
        counted(effect["n_pairs"], "pair"),
        " of simulated observers" if effect["kind"] == SIMULATED else "",
        _WARNING_BY_NUMBER_OF_PAIRS.get(effect["n_pairs"], ""),
    )
