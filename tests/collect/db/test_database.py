"""Durability, migrations, the design lock and backups."""

import hashlib
import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from visitors import EVENT, configure

import duckrabbit as dr
from duckrabbit.collect import manage
from duckrabbit.collect.db import migrations, schema
from duckrabbit.collect.db.database import count_participants
from duckrabbit.collect.db.design_lock import adopt_design
from duckrabbit.collect.db.engine import Access, connect, transaction
from duckrabbit.design.study import open_study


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


def test_the_migrations_arrive_at_the_schema(host, either_database):
    context = host.start().do(
        lambda db: compare_metadata(MigrationContext.configure(db), schema.metadata)
    )
    assert context == []
    revision = host.do(lambda db: MigrationContext.configure(db).get_current_revision())
    assert revision == schema.REVISION


@pytest.fixture
def first_schema(study):
    """A database as the first schema left it, with somebody who answered one of two trials."""
    items = list(open_study(study).items.values())
    person = {"participant": "p001-abcdef"}
    rows = {
        "study": [{"id": "old", "format_version": 1, "design": {"seed": 0, "task.question": "?"}}],
        "items": [
            {
                "id": i.id,
                "file": str(i.path),
                "sha256": i.sha256,
                "catch": False,
                "facts": {"target_a": "3"},
            }
            for i in items
        ],
        "participants": [
            {"id": "p001-abcdef", "slot": 0, "token_sha256": hashlib.sha256(b"t" * 32).hexdigest()}
            | {"consented_at": "2026-01-01T10:00:00.000+00:00", "consent_text": "Yes?"}
        ],
        "trials": [
            person | {"number": n + 1, "item": items[n].id, "options": ["5", "3"]} for n in (0, 1)
        ],
        "answers": [
            person
            | {"number": 1, "response": "3", "rt_ms": 812.5, "input": "pen", "drawn_px": 224}
            | {"pixel_ratio": 2, "resumed": False, "stored_at": "2026-01-01T10:00:05.000+00:00"}
        ],
    }
    engine = connect(study / "study.sqlite")
    with transaction(engine, Access.ALONE) as db:
        migrations.upgrade(db, migrations.FIRST)
        db.exec_driver_sql("DROP TABLE alembic_version")
        for name, content in rows.items():
            db.execute(sql.insert(sql.Table(name, sql.MetaData(), autoload_with=db)), content)
    engine.dispose()
    return items


def test_a_database_of_the_first_schema_is_exported_untouched_and_served_onward(
    host, study, first_schema
):
    before = (study / "study.sqlite").read_bytes()
    row = dr.export_trials(study).iloc[0]
    assert row[["stimulus", "response", "rt_ms", "options", "target_a", "input"]].tolist() == [
        *(first_schema[0].id, "3", 812.5, '["5", "3"]', "3", "pen")
    ]
    assert (study / "study.sqlite").read_bytes() == before
    with pytest.raises(dr.UserError, match="seed changed from 0"):
        host.start(seed=1)
    visitor = host.start(seed=0).visitor()
    visitor.token = "t" * 32
    assert [trial["number"] for trial in visitor.enter()["remaining"]] == [2]
    visitor.answer(2, 0)
    assert visitor.session()["end"]["code"]
    assert dr.export_trials(study)["response"].tolist() == ["3", "5"]


def test_a_migration_that_fails_changes_nothing(host, study, first_schema, monkeypatch):
    from alembic import op

    before = (study / "study.sqlite").read_bytes()
    monkeypatch.setattr(op, "create_table", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        host.start()
    assert (study / "study.sqlite").read_bytes() == before


def test_a_study_with_data_keeps_its_design_and_outlives_its_stimuli(
    host, study, stimuli, either_database
):
    host.start().visitor(preview=host.keys.preview).consent()
    visitor = host.start(seed=5).visitor()
    visitor.consent()
    visitor.answer(1)
    assert manage.export_participants(study)["kind"].tolist() == ["human"]
    host.start(pages={"end": "Many thanks."}, recruit={"participants": 9}).stop()
    assert count_participants(open_study(study)) == 1
    configure(study, seed=6)
    for refuses in (dr.check_study, lambda study: dr.serve(study, port=0, discard_rehearsals=True)):
        with pytest.raises(dr.UserError, match="seed changed from 5 after 1 participant"):
            refuses(study)
    shutil.rmtree(stimuli)
    assert dr.export_trials(study)["excluded"].tolist() == ["incomplete: answered 1 of 10 trials"]


def test_a_rehearsal_holds_the_design_until_it_is_discarded(host, study):
    host.finish(host.start().visitor(simulated="1"))
    configure(study, seed=6)
    with pytest.raises(dr.UserError, match="--discard-rehearsals"):
        host.do(adopt_design, open_study(study))
    assert len(dr.export_trials(study)) == 10
    host.do(adopt_design, open_study(study), discard_rehearsals=True)
    assert dr.export_trials(study).empty


def test_a_design_is_free_again_once_its_only_participant_has_withdrawn(host, study):
    pilot = host.start().visitor()
    pilot.consent(), pilot.withdraw()
    host.start(seed=6)
    assert manage.export_participants(study).empty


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
