"""What only PostgreSQL does. Most other tests of the server run on it too."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest
from helpers import COMMAND
from visitors import TWO_CELLS, Visitor, configure

import duckrabbit as dr
from duckrabbit.collect import manage


@pytest.fixture
def url(postgres_url, study):
    configure(study, hosting={"database": postgres_url})
    return postgres_url


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_workers_share_the_places_replace_their_dead_and_end_with_their_parent(
    server, study, url, monkeypatch
):
    def connections():
        with psycopg.connect(url) as db:
            busy = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            return db.execute(busy).fetchone()[0] - 1

    configure(study, factors=TWO_CELLS, recruit={"participants": 12})
    two_workers = "import sys, duckrabbit.__main__ as m; sys.argv += ['--workers', '2']; m.main()"
    monkeypatch.setattr("helpers.COMMAND", [COMMAND[0], "-c", two_workers])
    parent = psutil.Process(server.start().process.pid)
    wait_for(lambda: connections() == 3)

    def twice(pool, act):
        return list(pool.map(lambda _: act(), range(2)))

    def take(_):
        visitor = Visitor(server.url)
        with ThreadPoolExecutor(2) as tabs:
            if twice(tabs, visitor.consent)[0]["state"] == "full":
                return None
            return [
                sorted(twice(tabs, lambda n=number: visitor.answer(n).json()["first"]))
                for number in range(1, 6)
            ]

    with ThreadPoolExecutor(16) as pool:
        receipts = [each for each in pool.map(take, range(16)) if each]
    assert receipts == [[[False, True]] * 5] * 12
    persons = manage.export_participants(study)
    assert (sorted(persons["slot"]), set(persons["answered"])) == (list(range(12)), {5})
    assert len(dr.export_trials(study)) == 60
    assert not (study / "study.sqlite").exists()

    dead = parent.children()[0]
    dead.kill()
    wait_for(lambda: len(set(parent.children()) - {dead}) == 2)
    assert Visitor(server.url).consent()["state"] == "full"
    # The workers hold the server's output open, so this returns only once they have ended too.
    server.stop(signal.SIGKILL)
    socket.create_server(("127.0.0.1", server.port)).close()


def test_answers_outlive_a_crash_of_postgres_and_the_server_goes_on(host, study, postgres, url):
    visitor = host.start().visitor()
    visitor.consent()
    visitor.answer(1, 4)
    postgres.crash()
    try:
        assert visitor.answer(2, 5).status_code == 503
        with pytest.raises(dr.UserError, match="Cannot use the database postgresql://lab@"):
            dr.export_trials(study)
    finally:
        postgres.start()
    assert visitor.answer(2, 5).json() == {"first": True}
    (study / "study.yaml").unlink()
    assert dr.export_trials(study, exclusions=False, database=url)["response"].tolist() == [
        "4",
        "5",
    ]


def test_a_password_stays_out_of_the_file_and_out_of_messages(study, url, monkeypatch):
    secret = url.replace("lab@", "lab:hunter2@") + "_missing"
    configure(study, hosting={"database": secret})
    with pytest.raises(dr.UserError, match="PGPASSWORD"):
        dr.export_trials(study)
    configure(study, hosting={"database": "$STUDY_DATABASE"})
    with pytest.raises(dr.UserError, match="variable STUDY_DATABASE must be set"):
        dr.export_trials(study)
    monkeypatch.setenv("STUDY_DATABASE", secret)
    with pytest.raises(dr.UserError, match="Cannot use the database") as refusal:
        dr.export_trials(study)
    assert "hunter2" not in str(refusal.value)


def test_data_are_never_split_between_two_databases(host, postgres_url):
    host.start().visitor().consent()
    with pytest.raises(dr.UserError, match="belong in one place"):
        host.start(hosting={"database": postgres_url})


def test_somebody_elses_database_is_left_alone(host, url):
    with psycopg.connect(url) as db:
        db.execute("CREATE TABLE answers (other int)")
    with pytest.raises(dr.UserError, match="tables that duckrabbit did not make"):
        host.start()
