"""Several worker processes on one PostgreSQL database."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
from helpers import COMMAND
from visitors import TWO_CELLS, Visitor, configure

import duckrabbit as dr


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_workers_share_the_slots_are_replaced_if_killed_and_end_with_their_parent(
    server, study, postgres_url, monkeypatch
):
    def connections():
        with psycopg.connect(postgres_url) as db:
            busy = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            return db.execute(busy).fetchone()[0] - 1

    configure(study, hosting={"database": postgres_url})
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
    persons = dr.export_participants(study)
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


def test_from_python_stopping_ends_the_workers(study, postgres_url):
    configure(study, hosting={"database": postgres_url})
    before = set(psutil.Process().children())
    with dr.serve(study, port=0, workers=2, block=False) as server:
        assert Visitor(server.addresses.local).consent()["state"] == "session"
        assert len(set(psutil.Process().children()) - before) == 2
    assert set(psutil.Process().children()) <= before
