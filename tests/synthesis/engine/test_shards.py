"""Shards: one set, whatever the cores, the interruptions or the workers."""

import errno
import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from helpers import content
from local_cluster import LocalCluster

import duckrabbit as dr
from duckrabbit.core.parallel import shards
from duckrabbit.curation import score
from duckrabbit.stimuli.measures import distances
from duckrabbit.synthesis.base.quota import Quota, next_attempts
from duckrabbit.synthesis.engine import verifier
from duckrabbit.synthesis.engine.near_duplicates import NearCopies
from duckrabbit.synthesis.engine.scheduler import cut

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


@pytest.mark.parametrize(
    ("module", "name", "calls"),
    [(os, "fsync", 1), (verifier, "write_png", 9), (verifier, "finish_set", 0)],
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


@pytest.mark.parametrize(
    ("count", "most", "sizes"),
    [(15, 128, [15]), (17, 128, [8, 9]), (300, 128, [75] * 4), (3, 1, [1] * 3), (1, 16, [1])],
)
def test_a_round_is_cut_evenly(count, most, sizes):
    parts = cut(range(count), most)
    assert [len(part) for part in parts] == sizes
    assert [n for part in parts for n in part] == list(range(count))


def test_rounds_grow_with_success_and_a_costly_method_makes_no_spares():
    easy, hopeless = Quota(("a", ""), 5000, 5), Quota(("b", ""), 5000, 5)
    rounds = 0
    while attempts := next_attempts([easy, hopeless], 10**6, 0, 0, 16):
        rounds += 1
        for attempt in attempts:
            attempt.quota.record("" if attempt.quota is easy else "confidence")
    assert (easy.issued, hopeless.issued, rounds) == (5000, 5, 5)
    unlucky = Quota(("a", ""), 1, 9, failures=Counter(confidence=3))
    assert [len(next_attempts([unlucky], 99, 0, 0, batch)) for batch in (1, 16)] == [1, 4]


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 40, 40)])
def test_near_copies_are_those_that_whole_numbers_find(shape):
    size = (shape[1], shape[2], 3) if shape[0] == 3 else shape[1:]
    images = (255 * np.random.default_rng(0).integers(2, size=(30, *size))).astype(np.uint8)
    flat = images.reshape(30, -1).astype(int)
    squares = ((flat[:, None] - flat) ** 2).sum(2)
    limit = np.quantile(squares, 0.1, method="lower") + 0.5
    copies = NearCopies((limit / flat.shape[1]) ** 0.5 / 255, 10, shape)
    for image in images[:10]:
        copies.add(image)
    near, within = copies.among(images[10:])
    assert 0 < near.sum() < 20
    assert (near == (squares[10:, :10] < limit).any(1)).all()
    assert (within == (squares[10:, 10:] < limit)).all()
