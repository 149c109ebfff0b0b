import numpy as np
import pandas as pd
import pytest

import duckrabbit as dr
from duckrabbit.analysis.measures.pair_outcomes import steering_effects
from duckrabbit.trials.columns import BEFORE, CONTROL, STEERED


def pair_trials(chances, pairs=8, stimuli=40, seed=0):
    """Each partner gives their own target with the condition's chance, and else the other's."""
    random, rows = np.random.default_rng(seed), []
    for pair in range(pairs):
        for condition, chance in chances.items():
            for image in range(stimuli):
                for me, you, own, other in ("ab49", "ba94"):
                    rows.append(
                        {
                            "participant": f"{me}{pair}",
                            "partner": f"{you}{pair}",
                            "stimulus": f"{condition} {pair * (condition != BEFORE)} {image}",
                            "condition": condition,
                            "assigned_target": own,
                            "response": own if random.random() < chance else other,
                        }
                    )
    return pd.DataFrame(rows)


def test_steering_is_the_difference_within_the_pairs_that_had_both_rounds():
    trials = pair_trials({BEFORE: 0.5, STEERED: 0.75, CONTROL: 0.5})
    analysis = dr.analyze(trials)
    results, trials = analysis.results, analysis.trials
    ratio = {name: own["pairs"]["targeted_ratio"] for name, own in results["conditions"].items()}
    for effect in results["steering"]:
        found = effect["targeted_ratio"]
        assert found["mean"] == pytest.approx(ratio[STEERED] - ratio[effect["steered_minus"]])
        assert 0 < found["ci"][0] < 0.9 - 0.5 < found["ci"][1]
    assert [effect["steered_minus"] for effect in results["steering"]] == [BEFORE, CONTROL]

    absent = (trials["participant"] == "a0") & (trials["condition"] != BEFORE)
    without_pair = trials[~trials["participant"].isin(["a0", "b0"])]
    effects = [steering_effects(table) for table in (trials[~absent], without_pair)]
    assert (effects[0], effects[0][0]["n_pairs"]) == (effects[1], 7)
