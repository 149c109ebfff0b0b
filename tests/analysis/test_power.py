import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

import duckrabbit as dr
from duckrabbit.analysis import api
from duckrabbit.analysis.measures.agreement import Agreement
from duckrabbit.analysis.power import detections, simulated_studies
from duckrabbit.analysis.variance_components import pilot_variation


def as_table(hits, effect):
    tables = []
    for name, own in zip("xy", hits, strict=False):
        person, image = np.indices(own.shape).reshape(2, -1).astype(str)
        columns = {
            "participant": np.char.add(person, "" if effect.within else name),
            "stimulus": np.char.add(image, name if effect.image_correlation is None else ""),
            "response": np.where(own.ravel(), "a", "b"),
        }
        tables.append(pd.DataFrame(columns).assign(condition=name))
    return pd.concat(tables).assign(machine_label="a", options=json.dumps(list("abcd")))


@pytest.mark.parametrize(
    "design",
    [
        {"chance": 0.25},
        {"versus": 0.2},
        {"versus": 0.22, "within": True},
        {"versus": 0.25, "image_correlation": 0.5},
        {"versus": 0.28, "within": True, "image_correlation": 0.8},
    ],
)
def test_a_simulated_study_is_judged_as_analyze_would_judge_it(design, monkeypatch):
    # The other statistics have no part in this, and would take most of the time.
    monkeypatch.setattr(api, "STATISTICS", (Agreement(),))
    effect = dr.Effect(agreement=0.4, **design)
    hits = simulated_studies(effect, (10, 14, 16), np.random.default_rng(0))
    by_interval, by_test = detections(effect, hits, np.array([9, 14]), np.array([11, 16]))
    for study in range(10):
        results = dr.analyze(as_table([own[study, :9, :11] for own in hits], effect)).results
        test = (
            results["comparisons"][0]
            if effect.versus
            else results["conditions"]["all"]["agreement"]
        )
        low, high = test.get("difference", test)["ci"]
        assert by_interval[study, 0, 0] == (not low <= (effect.chance or 0) <= high)
        assert by_test[study, 0, 0] == (test["p"] < 0.05)
    assert 0 < by_interval[:, 0, 0].mean() < 1


def test_without_an_effect_the_interval_seldom_finds_one_and_the_t_test_mostly_does():
    row = dr.power(dr.Effect(agreement=0.25, chance=0.25), participants=[100], stimuli=[10]).iloc[0]
    assert 0.02 < row["power"] < 0.08
    assert row["power_t_test"] > 0.5


def test_the_t_test_has_80_percent_power_at_the_d_that_theory_gives():
    """Two-tailed, 200 people detect d = 0.199. Here only binomial noise makes them differ."""
    rate = 0.5 + 0.199 * 0.5 / np.sqrt(20)
    effect = dr.Effect(agreement=rate, chance=0.5, image_sd=0, participant_sd=0)
    table = dr.power(effect, participants=[200], stimuli=[20], studies=3000)
    assert table["power_t_test"].item() == pytest.approx(0.8, abs=0.025)


def test_a_pilot_gives_back_the_spread_that_made_it():
    random = np.random.default_rng(0)
    people, images = random.normal(0, 0.6, (300, 1)), random.normal(0, 1.4, 300)
    hits = random.random((300, 300)) < special.expit(people + images - 1)
    trials = dr.analyze(as_table([hits], dr.Effect(agreement=0.3, chance=0.25))).trials
    assert pilot_variation(trials) == pytest.approx(
        {"image_sd": images.std(), "participant_sd": people.std()}, abs=0.1
    )


def test_the_command_names_the_sizes_that_are_enough(run, tmp_path):
    sizes = ("--participants", 5, "--participants", 60, "--stimuli", 4, "--stimuli", 48)
    result = run("power", "--agreement", 0.4, "--chance", 0.25, *sizes, "--out", "power.csv")
    assert "4 stimuli: 60 participants are not enough" in result.stdout
    assert "48 stimuli: 60 participants are enough" in result.stdout
    assert len(pd.read_csv(tmp_path / "power.csv")) == 4
    for wrong, message in (([40, "--chance", 0.25], "0.25 for 25%"), ([0.4], "--chance")):
        result = run("power", "--agreement", *wrong)
        assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agreement": 0.4}, "either `chance=`"),
        ({"agreement": 0.4, "chance": 0.25, "within": True}, "Add `versus=`"),
        ({"agreement": 0.4, "chance": 0.25, "image_sd": -1}, "`image_sd=` must be from 0 to 5"),
    ],
)
def test_an_impossible_effect_is_refused_by_the_name_of_its_argument(arguments, message):
    with pytest.raises(dr.UserError, match=message):
        dr.Effect(**arguments)


def test_a_bare_number_is_no_effect():
    with pytest.raises(dr.UserError, match="must be an Effect, not float"):
        dr.power(0.4)
