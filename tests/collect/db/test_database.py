"""Commits reach the disk, and a database that cannot be used is reported and left unchanged."""

import sqlite3
from contextlib import closing

import pytest

import duckrabbit as dr


def test_commits_are_flushed_to_disk(host, either_database):
    asked, wanted = {
        "sqlite": ("PRAGMA synchronous", 3),
        "postgresql": ("SHOW synchronous_commit", "on"),
    }[either_database]
    assert host.start().do(lambda db: db.exec_driver_sql(asked).scalar()) == wanted


def test_nothing_is_acknowledged_into_a_database_that_was_moved_away(host, study):
    visitor = host.start().visitor()
    visitor.consent()
    (study / "study.sqlite").rename(study / "moved")
    assert visitor.answer(1).status_code == visitor.answer(1).status_code == 503
    (study / "moved").rename(study / "study.sqlite")
    assert visitor.answer(1).json() == {"first": True}
    assert len(dr.export_trials(study)) == 1


def test_a_damaged_database_is_reported_and_left_alone(study):
    (study / "study.sqlite").write_bytes(b"not a database" * 100)
    for uses in (dr.export_trials, dr.check_study, lambda study: dr.serve(study, port=0)):
        with pytest.raises(dr.UserError, match="Cannot use the database"):
            uses(study)
    assert (study / "study.sqlite").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    "change", ["study SET format_version = 2", "alembic_version SET version_num = '99'"]
)
def test_a_newer_database_is_refused(host, study, change):
    host.start().stop()
    with closing(sqlite3.connect(study / "study.sqlite")) as db, db:
        db.execute(f"UPDATE {change}")
    with pytest.raises(dr.UserError, match="Upgrade duckrabbit"):
        dr.export_trials(study)
