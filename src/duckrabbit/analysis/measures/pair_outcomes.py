"""Pair outcomes (Wei et al. 2025): did two people see one image differently, and as intended?"""

from operator import sub

import numpy as np
import pandas as pd

from duckrabbit.analysis.data.condition_data import Block, ConditionData, Marks, MissingData
from duckrabbit.analysis.inference.jackknife import Units, pooled
from duckrabbit.trials.columns import BEFORE, CONTROL, PAIR_CONDITIONS, STEERED

_FACTS = ["response", "assigned_target", "n_options"]


def pair_outcomes(condition: ConditionData) -> Block:
    """Success: the two chose different targets. Bias: the same one. Failure: either chose neither.

    Two coin-flippers already succeed half of the time. Only the targeted ratio, the share of
    successes in which each chose their own target, shows steering. Intervals are over pairs and
    stimuli together.
    """
    partnered = condition.trials[condition.trials["partner"] != ""]
    if partnered.empty:
        raise MissingData("partner and assigned_target")
    both = _matched(partnered)
    if both.empty:
        raise MissingData("both partners' answers to a stimulus with two targets")
    block = _outcomes(both) | {"n_unmatched": len(partnered) - 2 * len(both)}
    if both["round"].nunique() > 1:
        block["by_round"] = {str(name): _outcomes(own) for name, own in both.groupby("round")}
    return block


def steering_effects(trials: pd.DataFrame) -> list[Block]:
    """Compare the steered stimuli with round one and with the controls, within the same pairs.

    Each difference has its interval over pairs and stimuli together.
    """
    effects = []
    partnered = trials[(trials["partner"] != "") & trials["condition"].isin(PAIR_CONDITIONS)]
    for kind, own in partnered.groupby("kind", observed=True):
        both = pd.concat(
            _matched(rows).assign(condition=name) for name, rows in own.groupby("condition")
        )
        pair = both.groupby(["participant", "partner"]).ngroup()
        both = both[pair.isin(pair[both["condition"] == STEERED])]
        if both.empty:
            continue
        units, rates = _units(both), _rates(both)
        for other in (BEFORE, CONTROL):
            sides = [(both["condition"] == name).to_numpy() for name in (STEERED, other)]
            differences = {
                name: sub(*(pooled(units, hits & side, tries & side) for side in sides)).as_number()
                for name, (hits, tries) in rates.items()
                if all((tries & side).any() for side in sides)
            }
            if differences:
                size = {"n_pairs": int(units.person.max() + 1)}
                effects.append({"kind": kind, "steered_minus": other, **size, **differences})
    return effects


def _matched(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each time that both partners answered a stimulus, with its two targets."""
    trials = trials.sort_values(["trial", "response"])
    showing = trials.groupby(["round", "participant", "partner", "stimulus"]).cumcount()
    keys = ["round", "stimulus", "showing"]
    trials = trials.assign(showing=showing)[
        [*keys, "participant", "partner", "target_a", "target_b", *_FACTS]
    ]
    mirrored = trials.rename(columns={"participant": "partner", "partner": "participant"})
    both = trials[trials["participant"] < trials["partner"]].merge(
        mirrored.drop(columns=["target_a", "target_b"]),
        on=[*keys, "participant", "partner"],
        suffixes=("", "_2"),
    )
    own, other = both["assigned_target"], both["assigned_target_2"]
    steered = (own != "") & (other != "") & (own != other)
    both = both.assign(
        steered=steered,
        a=own.where(steered, both["target_a"]),
        b=other.where(steered, both["target_b"]),
    )
    return both[(both["a"] != "") & (both["b"] != "") & (both["a"] != both["b"])]


def _units(both: pd.DataFrame) -> Units:
    return Units.of(both.groupby(["participant", "partner"]).ngroup(), both["stimulus"])


def _rates(both: pd.DataFrame) -> dict[str, tuple[Marks, Marks]]:
    """Return, for each outcome, the trials that have it and those that could have."""
    first_a, first_b, second_a, second_b = (
        (both[response] == both[target]).to_numpy()
        for response in ("response", "response_2")
        for target in "ab"
    )
    success, bias = first_a & second_b | first_b & second_a, first_a & second_a | first_b & second_b
    steered, every = both["steered"].to_numpy(), np.ones(len(both), bool)
    intended = first_a & second_b & steered
    return {
        "success": (success, every),
        "bias": (bias, every),
        "failure": (~success & ~bias, every),
        "targeted_ratio": (intended, success & steered),
        "intended": (intended, steered),
    }


def _outcomes(both: pd.DataFrame) -> Block:
    units, rates = _units(both), _rates(both)
    shares = {
        name: pooled(units, *rate).as_share() for name, rate in rates.items() if rate[1].any()
    }
    each = float(np.mean(1 / (both["n_options"] * both["n_options_2"]).to_numpy()))
    guessing = {"success": 2 * each, "bias": 2 * each, "failure": 1 - 4 * each, "intended": each}
    return {
        **{name: shares[name]["mean"] if name in shares else None for name in rates},
        "ci": {name: share["ci"] for name, share in shares.items()},
        "guessing": ({} if np.isnan(each) else guessing) | {"targeted_ratio": 0.5},
        "counts": {
            name: int(hits.sum()) for name, (hits, _) in rates.items() if name != "targeted_ratio"
        },
        "n_pairs": int(units.person.max() + 1),
        "n_trials": len(both),
        "n_aimed_splits": int(rates["targeted_ratio"][1].sum()),
    }
