"""Backups, from either database."""

import pandas as pd
from visitors import EVENT

import duckrabbit as dr


def test_a_backup_of_a_running_study_restores_it(host, study, run, either_database):
    visitor = host.start(recruit={"source": "panel"}).visitor(id="someone")
    visitor.consent()
    visitor.answer(1)
    visitor.call("PUT", "events/e", EVENT)
    rows, table = host.dump(), dr.export_trials(study)
    assert "Wrote 1 answers" in run("backup", study).output
    [copy] = (study / "backups").iterdir()
    assert copy.stat().st_mode & 0o777 == 0o600
    assert "already exists" in run("backup", study, "--out", copy).output
    visitor.answer(2)
    host.stop()
    copy.replace(study / "study.sqlite")
    visitor.client = host.start(hosting={"database": None}).client
    assert host.dump().count("someone") == rows.count("someone") == 1
    pd.testing.assert_frame_equal(dr.export_trials(study), table)
    assert len(visitor.session()["remaining"]) == 9


def test_a_study_that_was_never_served_has_nothing_to_back_up_or_delete(study, run):
    for command in (["backup", study], ["withdraw", study, "p001", "--yes"]):
        result = run(*command)
        assert (result.exit_code, "has no data yet" in result.output) == (2, True)
    assert not list(study.rglob("*.sqlite"))
