import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.stimuli.measures import distances
from duckrabbit.synthesis.methods.evolve.archive import Archive

KILLED = """
import os, sys, duckrabbit as dr
def progress(task, done, total):
    if task == "direct, run 1" and done == 7:
        os._exit(9)
dr.synthesize("evolve", sys.argv[1], models="digits/mlp", settings={}, progress=progress)
"""
SHORT = {"encoding": "both", "generations": 15, "population": 20, "threshold": 0, "patience": 1}


class Brightest(nn.Module):
    """Names the brightest of twelve bands of rows, in numpy: it has no gradients."""

    def forward(self, pixels):
        return torch.from_numpy(40 * pixels.numpy().reshape(len(pixels), 3, 12, -1).mean((1, 3)))


def test_each_child_competes_for_every_cell():
    archive, (a, b, c) = Archive.empty(3), np.arange(3)[:, None]
    archive.compete([a, b], np.array([[0.5, 0.4, 0.1], [0.4, 0.3, 0.3]]))
    archive.compete([c], np.array([[0.1, 0.2, 0.7]]))
    assert np.concatenate(archive.elites).tolist() == [0, 0, 2]
    assert archive.confidence.tolist() == [0.5, 0.4, 0.7]
    assert archive.born.tolist() == [1, 1, 3]
    assert archive.above(0.3).tolist() == [True, False, True]


def test_all_ten_digits_reach_four_nines_with_both_encodings(run, tmp_path):
    options = ("--model", "digits/lenet", "--encoding", "both", "--population", 50)
    assert run("synth", "evolve", *options, "--out", "set").exit_code == 0
    made = dr.open_set(tmp_path / "set")
    table, images = made.manifest, made.images()
    assert sorted(zip(table.encoding, table.target_a, strict=True)) == [
        (encoding, str(digit)) for encoding in ("cppn", "direct") for digit in range(10)
    ]
    scores = dr.load_model("digits/lenet").probabilities(images)
    assert (scores[np.arange(20), table.target_a.astype(int)] > 0.9999).all()
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_a_model_without_gradients_gets_several_distinct_images_a_class(tmp_path):
    model = dr.Classifier(Brightest().eval(), range(12), (3, 12, 4))
    settings = {"population": 20, "goal": 0.95}
    made = dr.synthesize(
        "evolve", tmp_path / "set", models=model, targets="2,7", count=6, settings=settings
    )
    images = made.images()
    assert images.mean((2, 3)).argmax(1).tolist() == [2, 2, 2, 7, 7, 7]
    assert distances(images, images)[np.triu_indices(6, 1)].min() > 0.05


def test_without_targets_the_classes_that_do_best_are_kept(tmp_path):
    model, kept = dr.Classifier(Brightest().eval(), range(12), (3, 12, 4)), tmp_path / "kept"
    settings = {"population": 20, "generations": 3, "threshold": 0, "min_distance": 0}
    made = dr.synthesize(
        "evolve", tmp_path / "set", models=model, count=3, settings=settings, resume=kept
    )
    best = np.argsort(-Archive.load(kept / "cppn-1.npz").confidence)[:3]
    assert made.manifest.target_a.astype(int).tolist() == best.tolist()


def test_a_killed_run_resumes_to_the_very_same_set(tmp_path):
    script = KILLED.format(SHORT | {"checkpoint_seconds": 0})
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "cut"]).returncode == 9
    assert not (tmp_path / "cut").exists()
    heard = []
    resumed = dr.synthesize(
        "evolve",
        tmp_path / "cut",
        models="digits/mlp",
        settings=SHORT,
        progress=lambda task, done, total: heard.append((task, done)),
    )
    whole = dr.synthesize("evolve", tmp_path / "whole", models="digits/mlp", settings=SHORT)
    assert min(done for task, done in heard if task == "direct, run 1") == 8
    assert len(whole) > 10
    assert resumed.manifest.equals(whole.manifest)
    assert resumed.info["runs"] == whole.info["runs"]


def test_a_run_that_fell_short_goes_on_with_more_generations(tmp_path):
    def evolve(name, generations):
        settings = {"encoding": "direct", "population": 30, "generations": generations}
        return dr.synthesize(
            "evolve", tmp_path / name, models="digits/mlp", targets="3", settings=settings,
            resume=tmp_path / "kept",
        )  # fmt: skip

    short = evolve("short", 1)
    assert len(short) == 0
    assert short.info["targets"][0]["failures"] == {"confidence": 1}
    assert evolve("longer", 500).manifest.target_a.tolist() == ["3"]
    checkpoint = tmp_path / "kept" / "direct-1.npz"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    with pytest.raises(dr.UserError, match=r"direct-1\.npz is damaged"):
        evolve("damaged", 500)
