"""Simulated participants who take part through a running server."""

import socket

import pytest
from browsing import Site
from made_up import paper_like
from visitors import configure

import duckrabbit as dr


@pytest.mark.parametrize("template", ["dujmovic-1", "dujmovic-best-worst", "dujmovic-free-labels"])
def test_a_rehearsal_through_the_server_is_stored_as_simulated(
    template, tmp_path, run, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    study = dr.init_study(template, tmp_path / "study", **paper_like(template, tmp_path, scale=0))
    with Site() as site:
        url = site.start(study, recruit={"participants": 2})
        assert (
            run("simulate", study, "--participants", 4, "--url", url, "--out", "t.csv").exit_code
            == 0
        )
        configure(study, seed=5)
        assert "another design" in run("simulate", study, "--participants", 1, "--url", url).stderr
    configure(study, seed=0)
    columns = ["participant", "trial", "stimulus", "response", "kind"]
    sent, held = (
        sorted(table[columns].astype(str).to_numpy().tolist())
        for table in (dr.read_trials("t.csv").astype({"trial": int}), dr.export_trials(study))
    )
    assert sent == held
    assert len(sent) == len(dr.simulate(study, 4))
    assert dr.check_study(study).participants_so_far == 0


def test_a_server_that_is_not_there_is_explained(study, run, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        assert "Cannot reach" in run("simulate", study, "--participants", 1, "--url", url).stderr
