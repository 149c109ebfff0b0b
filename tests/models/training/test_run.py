"""What every training function shares: resuming, and leaving the process as it was."""

import logging
import subprocess
import sys

import pytest
import torch
from colour_fields import colour_fields, stored_weights, write_classes
from docstrings import process_state

import duckrabbit as dr
from duckrabbit.models.training import checkpoints

LATENT = {"effort": 0.003}
UNET = {"effort": 0.0008, "architecture": "unet", "size": 8, "width": 8}


class Interrupter:
    """A progress function that presses Ctrl-C once in each of the `tasks`, at its third step."""

    def __init__(self, tasks):
        self.waiting, self.steps = list(tasks), []

    def __call__(self, task, done, total):
        self.steps.append((task, done))
        if self.waiting[:1] == [task] and done == 3:
            self.waiting.pop(0)
            raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def save_after_every_step(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)


@pytest.mark.parametrize(
    ("train", "options", "tasks"),
    [
        (dr.train_classifier, {"effort": 0.012, "mirror": True}, ["classifier"]),
        (dr.train_prior, LATENT, ["prior: autoencoder", "prior: denoiser"]),
        (dr.train_prior, UNET, ["prior"]),
    ],
)
def test_a_stopped_run_on_images_in_memory_ends_as_an_unbroken_run_on_their_folder(
    tmp_path, train, options, tasks
):
    unbroken = train(write_classes(tmp_path / "photos", colour_fields()), **options)
    out, progress = tmp_path / "model", Interrupter(tasks)
    for _ in tasks:
        with pytest.raises(KeyboardInterrupt, match="again"):
            train(colour_fields(), out, **options, progress=progress)
        assert not out.exists()
    with pytest.raises(dr.UserError, match="differs in: seed"):
        train(colour_fields(), out, **options, seed=1)
    with pytest.raises(dr.UserError, match="differs in: images"):
        train(colour_fields(seed=1), out, **options)
    resumed = train(colour_fields(), out, **options, progress=progress)
    assert (stored_weights(out), resumed) == (stored_weights(unbroken.folder), unbroken)
    assert [progress.steps.count((task, 2)) for task in tasks] == [1] * len(tasks)
    assert not (tmp_path / "model.resume").exists()
    if train is dr.train_prior:
        prior, shape = resumed.model, (3, 8, 8) if "size" in options else (3, 10, 14)
        assert prior.decode(prior.encode(torch.rand(2, *shape))).shape == (2, *shape)


def test_a_run_without_out_resumes_too_and_does_not_block_other_runs():
    options, progress = {"architecture": "logistic", "effort": 0.01}, Interrupter(["classifier"])
    with pytest.raises(KeyboardInterrupt):
        dr.train_classifier(colour_fields(), **options, progress=progress)
    dr.train_classifier(colour_fields(), **options, seed=1)
    dr.train_classifier(colour_fields(), **options, progress=progress)
    assert [done for task, done in progress.steps if task == "classifier"] == [1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize("flush_denormals", [False, True])
def test_training_leaves_the_process_as_it_was_also_after_ctrl_c(flush_denormals, request):
    import diffusers

    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    request.addfinalizer(diffusers.utils.logging.set_verbosity_warning)
    torch.set_flush_denormal(flush_denormals)
    diffusers.utils.logging.set_verbosity_info()
    with torch.no_grad():
        before = process_state()
        with pytest.raises(KeyboardInterrupt):
            dr.train_prior(colour_fields(), **UNET, progress=Interrupter(["prior"]))
        assert process_state() == before
        dr.train_prior(colour_fields(), **UNET)
        assert process_state() == before
    assert logging.getLogger("diffusers").level == logging.INFO
    assert diffusers.utils.logging.is_progress_bar_enabled()


def test_threads_that_torch_starts_during_training_do_not_flush_denormals(tmp_path):
    """torch starts its threads only once, so this needs a new process."""
    script = """
import pathlib, sys, torch
from duckrabbit.models.training.run import training_run
torch.set_num_threads(2)
smallest_floats = torch.frombuffer(bytearray(b"\\1\\0\\0\\0" * 200_000), dtype=torch.float32)
with training_run(pathlib.Path(sys.argv[1]), {}, 0, "classifier"):
    smallest_floats * 1
assert (smallest_floats * 1).view(torch.int32).all()
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=True)
