"""Starting and stopping a server: as the command, which may be killed, and from Python."""

import asyncio
import gc
import logging
import mimetypes
import resource
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from docstrings import process_state
from visitors import Visitor, configure

import duckrabbit as dr
from duckrabbit.collect.server.serve import Server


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
    with pytest.raises(dr.UserError, match="exclusions=False"):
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


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"recruit": {"source": "prolific", "codes": {"completed": None}}},
            "needs codes.completed",
        ),
        ({"recruit": {"codes": {"completed": "A", "declined": "A"}}}, "as 'declined' too"),
        ({"recruit": {"source": "sona"}}, "needs sona.url"),
        ({"recruit": {"panel": {"completion_url": "javascript:alert(1)"}}}, "whole address"),
        ({"recruit": {"prolific": {"reward": 1.234}}}, "reward"),
        (
            {"recruit": {"source": "prolific", "prolific": {"signed_entry": True}}},
            "needs hosting.public_url",
        ),
        ({"hosting": {"database": "mysql://localhost/study"}}, "postgresql://"),
    ],
)
def test_settings_that_would_strand_participants_are_refused(study, sections, message):
    configure(study, **sections)
    with pytest.raises(dr.UserError, match=message):
        dr.serve(study, port=0)


def settings_of_the_process():
    loggers = [logging.getLogger(name) for name in ("", "uvicorn.error", "uvicorn.access")]
    return {
        **{key: value for key, value in process_state().items() if key != "threads"},
        "gc": (gc.get_threshold(), gc.get_freeze_count()),
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "loggers": [(each.level, each.propagate, list(each.handlers)) for each in loggers],
        "type of .js": mimetypes.guess_type("main.js"),
    }


def test_from_python_it_serves_beside_a_running_event_loop_and_changes_no_setting(
    study, tmp_path, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # as on some Windows computers
    monkeypatch.chdir(tmp_path)

    async def notebook_cell():
        before, threads = settings_of_the_process(), set(threading.enumerate())
        with dr.serve("study", port=0, block=False) as server:
            visitor = Visitor(address := server.addresses.local)
            visitor.consent()
            assert settings_of_the_process() == before
            monkeypatch.chdir(study)
            assert visitor.call("GET", "trials/1/images/0").status_code == 200
            assert visitor.answer(1).json() == {"first": True}
            script = httpx.get(f"{address}static/main.js", trust_env=False)
            assert script.headers["content-type"].startswith("text/javascript")
        server.stop()
        for thread in set(threading.enumerate()) - threads:
            thread.join(30)
            assert not thread.is_alive()
        socket.create_server(("127.0.0.1", httpx.URL(address).port)).close()

    asyncio.run(notebook_cell())
    assert len(dr.export_trials(study)) == 1
    assert [record for record in caplog.records if record.name == "uvicorn.access"] == []


def test_from_python_ctrl_c_ends_a_blocking_call(study, monkeypatch):
    def answer_and_press_ctrl_c(addresses):
        (visitor := Visitor(addresses.local)).consent()
        visitor.answer(1)
        monkeypatch.setattr(Server, "_wait", interrupted_once)

    def interrupted_once(_server):
        monkeypatch.setattr(Server, "_wait", real_wait)
        signal.raise_signal(signal.SIGINT)

    real_wait = Server._wait
    server = dr.serve(study, port=0, on_ready=answer_and_press_ctrl_c)
    with pytest.raises(httpx.ConnectError):
        Visitor(server.addresses.local).enter()
    assert len(dr.export_trials(study)) == 1


def test_an_error_in_the_server_or_in_on_ready_reaches_the_caller_and_frees_the_port(
    study, monkeypatch
):
    ports = []

    def fail(*_):
        raise RuntimeError("a fault")

    def note_the_port(addresses):
        ports.append(httpx.URL(addresses.local).port)

    with pytest.raises(RuntimeError, match="a fault"):
        dr.serve(study, port=0, block=False, on_ready=lambda each: fail(note_the_port(each)))
    monkeypatch.setattr("duckrabbit.collect.server.serve.answer_requests", fail)
    with pytest.raises(RuntimeError, match="a fault"):
        dr.serve(study, port=ports[0], on_ready=note_the_port)
    socket.create_server(("127.0.0.1", ports[1])).close()
