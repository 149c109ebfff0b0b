"""The real process: being killed, being stopped, and what its one file then holds."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from visitors import Visitor

import duckrabbit as dr


def test_an_acknowledged_answer_survives_a_kill_and_the_list_resumes(server, study):
    visitor = Visitor(server.start().url)
    first = visitor.consent()
    for number in (1, 2, 3):
        assert visitor.answer(number, number).json() == {"first": True}
    server.stop(signal.SIGKILL)
    assert dr.export_trials(study)["response"].tolist() == ["1", "2", "3"]
    server.start()
    assert visitor.session() == first | {"remaining": first["remaining"][3:], "answered": 3}


def test_the_database_file_alone_holds_every_answer_even_after_a_kill(server, study, tmp_path):
    server.start()

    def take(person):
        visitor = Visitor(server.url)
        visitor.consent()
        for number in range(1, 11):
            visitor.answer(number, person).raise_for_status()
        return visitor.id, [str(person)] * 10

    with ThreadPoolExecutor(8) as pool:
        expected = dict(pool.map(take, range(8)))
    server.stop(signal.SIGKILL)
    (tmp_path / "elsewhere").mkdir()
    (study / "study.sqlite").rename(tmp_path / "elsewhere/study.sqlite")
    with pytest.raises(dr.UserError, match="--no-exclusions"):
        dr.export_trials(tmp_path / "elsewhere")
    table = dr.export_trials(tmp_path / "elsewhere", exclusions=False)
    assert table.groupby("participant")["response"].agg(list).to_dict() == expected


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_the_printed_links_work_and_stopping_says_that_the_answers_are_saved(server, study, how):
    visitor = Visitor(server.start().url)
    preview, monitor = (server.process.stdout.readline().split()[-1] for _ in range(2))
    assert Visitor(server.url, preview=preview.split("=")[1]).consent()["preview"]
    assert httpx.get(monitor, trust_env=False, follow_redirects=True).status_code == 200
    visitor.consent()
    visitor.answer(1)
    printed = server.stop(how)
    assert server.process.returncode == 0
    assert "Every answer received is saved" in printed
    assert "Traceback" not in printed
    assert [path.name for path in study.glob("study.sqlite*")] == ["study.sqlite"]
    assert len(dr.export_trials(study)) == 1


def test_a_port_in_use_is_explained(study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(dr.UserError, match=f"Port {port} is already in use"):
            dr.serve(study, port=port)


def test_several_workers_on_sqlite_are_refused(study):
    with pytest.raises(dr.UserError, match="PostgreSQL"):
        dr.serve(study, port=0, workers=2)
