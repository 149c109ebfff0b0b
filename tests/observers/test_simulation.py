import socket

import pytest
from browsing import Site
from helpers import edit
from made_up import paper_like
from visitors import TWO_CELLS, configure

import duckrabbit as dr
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials


def test_observers_take_the_lists_that_people_would_get(study):
    table = dr.simulate(study, 3, observers=["guess"])
    opened = open_study(study)
    planned = [trial.stimulus for slot in range(3) for trial in plan_trials(opened, slot)]
    assert table["stimulus"].tolist() == planned
    assert set(table["kind"]) == {"simulated"}
    assert not (study / "study.sqlite").exists()
    assert table.equals(dr.simulate(study, 3, observers=["guess"]))
    assert not table["response"].equals(
        dr.simulate(study, 3, observers=["guess"], seed=1)["response"]
    )


def test_guessers_score_chance_and_only_careless_ones_are_excluded(study):
    table = dr.simulate(study, 400, observers=["guess", "careless"])
    excluded = (table["excluded"] != "").groupby(table["observer"]).mean()
    assert excluded["guess"] == 0
    assert excluded["careless"] > 0.95
    block = dr.analyze(table).results["conditions"]["all"]
    assert block["chance"] == pytest.approx(0.1)
    assert block["agreement"]["mean"] == pytest.approx(0.1, abs=0.025)
    assert block["guidance"]["failure"] == 1


def test_networks_choose_the_targets_and_dwell_on_the_hard_images(study):
    table = dr.simulate(study, 60)
    catch, hard = table[table["catch"]], table[~table["catch"]]
    assert (catch["response"] == catch["true_label"]).mean() > 0.95
    assert (
        (hard["response"] == hard["target_a"]) | (hard["response"] == hard["target_b"])
    ).mean() > 0.85
    assert 1000 < catch["rt_ms"].median() < hard["rt_ms"].median() < 3000
    assert table["rt_ms"].min() > 300
    assert table["observer"].nunique() == 6


def test_every_observer_meets_every_subset_and_cell(study):
    edit(study, "per_participant: null", "per_participant: 3")
    configure(study, factors=TWO_CELLS)
    table = dr.simulate(study, 80, observers=["guess", "careless"]).query("not catch")
    assert table.groupby("stimulus")["observer"].nunique().tolist() == [2] * 6
    assert table.groupby(["observer", "condition"])["participant"].nunique().tolist() == [20] * 4


@pytest.mark.parametrize(
    "task", [{"kind": "label"}, {"kind": "image"}, {"kind": "yes_no"}, {"confidence": 5}]
)
def test_the_stored_scores_agree_with_the_machine_on_every_task(task, tmp_path):
    study = dr.init_study("zhou-1", tmp_path / "study", **paper_like("zhou-1", tmp_path, scale=0.2))
    configure(study, task=task)
    table = dr.simulate(study, 10)
    assert set(table["observer"]) == {"stored"}
    assert (table["response"] == table["machine_label"]).mean() > 0.9
    assert "confidence" not in task or table["confidence"].mean() > 4.5


def test_the_stored_scores_give_the_machines_label_first_among_free_ones(tmp_path):
    template = "dujmovic-free-labels"
    folder = dr.init_study(template, tmp_path / "study", **paper_like(template, tmp_path, scale=0))
    study, table = open_study(folder), dr.simulate(folder, 10)
    first = table.query("question == 'free_1'")
    names = [study.conditions[0].names[study.items[id_].label] for id_ in first["stimulus"]]
    assert (first["response"] == names).mean() > 0.9
    assert table.groupby(["participant", "stimulus"])["response"].nunique().eq(3).all()


def test_a_slow_observer_misses_timed_trials(study):
    configure(study, trials={"respond_within_ms": 2500})
    table = dr.simulate(study, 5, observers=["guess"])
    assert ((table["response"] == "") == (table["rt_ms"] == 2500)).all()
    assert 0 < (table["response"] == "").mean() < 1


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
