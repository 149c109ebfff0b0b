"""Storing a trial, and reading it back."""

import json

import pytest
from made_up import paper_like

import duckrabbit as dr
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial


@pytest.mark.parametrize("template", ["zhou-4", "zhou-5", "zhou-7", "dujmovic-3", "bam-pairs"])
def test_a_record_gives_its_trial_back(template, tmp_path):
    folder = dr.init_study(template, tmp_path / "study", **paper_like(template, tmp_path, scale=0))
    for trial in plan_trials(open_study(folder), 0):
        assert Trial.from_record(json.loads(json.dumps(trial.to_record()))) == trial
