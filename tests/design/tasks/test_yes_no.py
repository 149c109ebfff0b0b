"""Which label a yes/no trial asks about."""

from collections import Counter

import pytest
from made_up import (
    DIGITS,
    make_set,
    trials_of,
)
from visitors import configure

import duckrabbit as dr


@pytest.mark.parametrize(("each", "people"), [(None, 2), (6, 4), (4, 6)])
def test_yes_or_no_asks_about_each_stimulus_equally_often_both_ways(design, each, people):
    study = design(task={"kind": "yes_no"}, trials={"per_participant": each})
    asked = Counter()
    for trial in trials_of(study, people):
        own = trial.columns["prompt_label"] == study.items[trial.stimulus].label
        assert trial.columns["machine_label"] == ("yes" if own else "no")
        asked[trial.stimulus, own] += 1
    assert (len(asked), set(asked.values())) == (24, {1})


def test_a_catch_image_without_any_foil_is_refused_before_somebody_gets_it(study):
    threes = make_set(study.parent / "threes", ["3"] * 2, labels=DIGITS, side=28)
    task = {"kind": "yes_no", "question": None, "foils": "list", "foil_list": ["5"]}
    configure(study, stimuli=str(threes), task=task)
    with pytest.raises(dr.UserError, match="there is no foil for catch/5/1"):
        dr.check_study(study)
