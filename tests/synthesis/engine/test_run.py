"""Shards: one set, whatever the cores, the interruptions or the workers."""

import errno
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import content
from local_cluster import LocalCluster

import duckrabbit as dr
from duckrabbit.core.parallel import shards
from duckrabbit.curation import score
from duckrabbit.stimuli.measures import distances
from duckrabbit.synthesis.engine import set_builder, verifier

# Random images lie about 0.41 apart, so some of these are near-copies.
RUN = {"models": "digits/mlp", "targets": "3,4", "count": 32, "device": "cpu"}
RUN["settings"] = {"batch_size": 6, "min_distance": 0.385, "step_size": 4, "threshold": 0.3}
KILLED = f"""
import os, signal, duckrabbit
def die(task, done, total):
    if done > 10:
        os.kill(os.getpid(), signal.SIGKILL)
duckrabbit.synthesize("noise", "set", progress=die, **{RUN})
"""
BOUNDARY = {"count": 6, "targets": "3:5,4:9,7:9", "seed": 1}


def make(out, **options):
    return dr.synthesize("noise", out, **RUN | options)


@contextmanager
def cores(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
        assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)


def once_past(share, act):
    """Return a `progress` that acts once, when so much of the work is done."""
    acts = [act]
    return lambda _task, done, total: acts and done > share * total and acts.pop()()


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The set as one core makes it, with its shards beside it."""
    folder = tmp_path_factory.mktemp("alone")
    with cores(1):
        return make(folder / "set", resume=folder / "shards")


@pytest.fixture
def made_here(monkeypatch):
    """The names of the shards that this process stores."""
    names, keep = [], shards.Shards._keep
    monkeypatch.setattr(
        shards.Shards, "_keep", lambda *args: (keep(*args), names.append(f"{args[1]}.zip"))
    )
    return names


def stored(folder):
    return {path.name for path in folder.glob("shard-*.zip")}


def test_targets_fill_evenly_and_no_two_shards_give_near_copies(alone):
    assert len(stored(alone.folder.parent / "shards")) > 6
    assert Counter(alone.manifest["target_a"]) == {"4": 16, "3": 16}
    assert sum(account["failures"].get("near_copy", 0) for account in alone.info["targets"]) > 3
    images = alone.images()
    assert distances(images, images)[np.triu_indices(32, 1)].min() > 0.3849


def test_the_number_of_cores_changes_no_byte(alone, stimuli, tmp_path):
    with cores(3):
        assert content(make(tmp_path / "noise").folder) == content(alone.folder)
        digits = dr.synthesize("boundary", tmp_path / "digits", **BOUNDARY)
        assert content(digits.folder) == content(stimuli)
    assert not list(tmp_path.glob("*.resume"))


def test_a_killed_run_goes_on_without_redoing_a_shard(alone, tmp_path, made_here):
    kept = tmp_path / "set.resume"
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == -9
    assert [path.name for path in tmp_path.iterdir()] == ["set.resume"]
    assert len(before := stored(kept)) >= 2
    with pytest.raises(dr.UserError, match="differs in: seed"):
        make(tmp_path / "set", seed=5)
    assert content(make(tmp_path / "set").folder) == content(alone.folder)
    assert set(made_here) == stored(alone.folder.parent / "shards") - before != set()
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_ctrl_c_leaves_a_whole_smaller_set_which_the_same_call_completes(alone, tmp_path):
    out = tmp_path / "set"
    shutil.copytree(alone.folder.parent / "shards", tmp_path / "set.resume")
    with pytest.raises(KeyboardInterrupt, match=r"accepted so far.*same command"):
        make(out, progress=once_past(0.5, ctrl_c))
    part = dr.verify_set(out)
    assert part.info["interrupted"]
    assert set(part.manifest["id"]) < set(alone.manifest["id"])
    with pytest.raises(KeyboardInterrupt, match="The run is saved"):
        make(out, progress=once_past(0, ctrl_c))
    assert len(dr.open_set(out)) == len(part) > 16
    (out / "notes.txt").write_text("mine")
    with pytest.raises(dr.UserError, match="has changed since"):
        make(out)
    (out / "notes.txt").unlink()
    assert content(make(out).folder) == content(alone.folder)


def test_ctrl_c_without_out_says_how_to_go_on(alone):
    with pytest.raises(KeyboardInterrupt, match="`open_set` opens it") as stop:
        make(None, progress=once_past(0.5, ctrl_c))
    (folder,) = re.findall("`resume='(.+)'`", *stop.value.__notes__)
    assert len(stored(Path(folder))) >= 2
    assert content(make(None, resume=folder).folder) == content(alone.folder)


@pytest.mark.parametrize(
    ("module", "name", "calls"),
    [(os, "fsync", 1), (verifier, "write_png", 9), (set_builder, "finish_set", 0)],
)
def test_a_full_disk_leaves_a_run_that_goes_on(alone, tmp_path, monkeypatch, module, name, calls):
    def write(*arguments, real=getattr(module, name), left=[None] * calls):  # noqa: B008
        if not left:
            raise OSError(errno.ENOSPC, "No space left on device")
        left.pop()
        real(*arguments)

    kept = shutil.copytree(alone.folder.parent / "shards", tmp_path / "set.resume")
    for shard in sorted(stored(kept))[-2:]:
        (kept / shard).unlink()
    with monkeypatch.context() as full, pytest.raises(dr.UserError, match="disk is full"):  # noqa: PT012
        full.setattr(module, name, write)
        make(tmp_path / "set")
    assert [path.name for path in tmp_path.iterdir()] == ["set.resume"]
    assert content(make(tmp_path / "set").folder) == content(alone.folder)


def test_scoring_goes_on_where_it_stopped(alone, tmp_path, monkeypatch, made_here):
    monkeypatch.setattr(score, "_BYTES_AT_ONCE", 4 * 784)
    whole, cut_off = (shutil.copytree(alone.folder, tmp_path / name) for name in "ab")
    with cores(1), pytest.raises(KeyboardInterrupt, match="same command"):
        dr.score_set(cut_off, "digits/lenet", progress=once_past(0.5, ctrl_c))
    assert dr.verify_set(cut_off).models == ["digits/mlp"]
    with cores(2):
        dr.score_set(cut_off, "digits/lenet")
    assert len(made_here) == len(set(made_here)) == 8
    assert content(dr.score_set(whole, "digits/lenet").folder) == content(cut_off)


def test_a_cluster_makes_the_same_sets_even_if_a_worker_is_killed(
    alone, stimuli, digits, tmp_path, run
):
    (tmp_path / "dask").mkdir()
    with LocalCluster(tmp_path / "dask") as cluster:
        cluster.add_workers(2)
        assert content(make("two", cluster=cluster.address).folder) == content(alone.folder)
        there = make("one", cluster=cluster.address, progress=once_past(0, cluster.workers[0].kill))
        assert cluster.workers[0].poll() is not None
        assert content(there.folder) == content(alone.folder)

        there = dr.synthesize("boundary", "guided", cluster=cluster.address, **BOUNDARY)
        assert content(there.folder) == content(stimuli)

        # A user's own class travels to the workers, which cannot import it.
        class Mine(dr.Method):
            def propose(self, attempts):
                draws = (np.random.default_rng(a.seed).random(self.job.shape) for a in attempts)
                return [dr.Proposal(pixels**8) for pixels in draws]

        mine = {"models": "digits/logistic", "count": 20}
        there = dr.synthesize(Mine, cluster=cluster.address, **mine)
        assert len(there) > 0
        assert content(there.folder) == content(dr.synthesize(Mine, **mine).folder)

        # The paths are relative, and the workers are in another folder.
        (tmp_path / "map.yaml").write_text("rule: sum\ngroups: {low: [0, 1, 2], high: [7, 8, 9]}\n")
        line = "synth patch --model digits/mlp --labels map.yaml --images digits --transferable"
        for out, where in (("here", ()), ("there", ("--cluster", cluster.file))):
            result = run(*line.split(), "--steps", 20, "--count", 4, "--out", out, *where)
            assert result.exit_code == 0, result.stderr
            assert run("stimuli", "score", out, "--model", "digits/lenet", *where).exit_code == 0
        assert content(tmp_path / "here") == content(tmp_path / "there")

        changed = dr.load_model("digits/mlp")
        next(changed.parameters()).mul_(1.01)
        with pytest.raises(dr.UserError, match="worker's copy differs in: models"):
            make("other", models=changed, cluster=cluster.address)
        with pytest.raises(dr.UserError, match="has other weights"):
            dr.score_set("one", changed, cluster=cluster.address)
        with pytest.raises(dr.UserError, match="exists only in this process"):
            make("other", models=changed.network, cluster=cluster.address)

        with pytest.raises(dr.UserError, match=r"has stopped.*shards are kept"):
            make("lost", cluster=cluster.address, progress=once_past(0, cluster.scheduler.kill))
    assert content(make("lost").folder) == content(alone.folder)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("noise --cluster nowhere", "neither HOST:PORT nor a scheduler file"),
        ("noise --cluster tcp://127.0.0.1:99999", "neither HOST:PORT"),
        ("evolve --cluster tcp://127.0.0.1:99999", "a generation at a time"),
        ("noise --threads 0", "greater than 0"),
        ("noise --resume new/shards", "neither inside the other"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, tmp_path, line, message):
    result = run("synth", *line.split(), "--model", "digits/mlp", "--out", "new")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.iterdir())
