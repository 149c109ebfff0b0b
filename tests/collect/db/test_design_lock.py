"""A study with data keeps its design, though its texts and exclusion rules may change."""

import shutil

import pytest
from visitors import configure

import duckrabbit as dr
from duckrabbit.collect.db.database import count_participants
from duckrabbit.collect.db.design_lock import adopt_design
from duckrabbit.design.study import open_study


def test_a_study_with_data_keeps_its_design_and_outlives_its_stimuli(
    host, study, stimuli, either_database
):
    host.start().visitor(preview=host.keys.preview).consent()
    visitor = host.start(seed=5).visitor()
    visitor.consent()
    visitor.answer(1)
    assert dr.export_participants(study)["kind"].tolist() == ["human"]
    host.start(pages={"end": "Many thanks."}, recruit={"participants": 9}).stop()
    assert count_participants(open_study(study)) == 1
    configure(study, seed=6)
    for refuses in (dr.check_study, lambda study: dr.serve(study, port=0, discard_rehearsals=True)):
        with pytest.raises(dr.UserError, match="seed changed from 5 after 1 participant"):
            refuses(study)
    shutil.rmtree(stimuli)
    assert dr.export_trials(study)["excluded"].tolist() == ["incomplete: answered 1 of 10 trials"]


def test_a_rehearsal_locks_the_design_until_it_is_discarded(host, study):
    host.finish(host.start().visitor(simulated="1"))
    configure(study, seed=6)
    with pytest.raises(dr.UserError, match="discard_rehearsals=True"):
        host.do(adopt_design, open_study(study))
    assert len(dr.export_trials(study)) == 10
    host.do(adopt_design, open_study(study), discard_rehearsals=True)
    assert dr.export_trials(study).empty


def test_a_design_is_free_again_once_its_only_participant_has_withdrawn(host, study):
    pilot = host.start().visitor()
    pilot.consent(), pilot.withdraw()
    host.start(seed=6)
    assert dr.export_participants(study).empty


def test_a_server_whose_design_was_replaced_enrols_nobody(host, study):
    host.start()
    configure(study, seed=6)
    host.do(adopt_design, open_study(study))
    assert host.visitor().call("PUT", "session").status_code == 503


def test_a_changed_exclusion_rule_reopens_a_place(host):
    host.finish(host.start(recruit={"participants": 1}).visitor())
    assert host.visitor().consent()["state"] == "full"
    assert (
        host.start(exclude={"median_rt_below_ms": 2000}).visitor().consent()["state"] == "session"
    )
