"""The arguments of `init_study`. test_templates.py tests what each template makes of them."""

import shutil

import numpy as np
import pytest
import torch
from helpers import content
from made_up import BAGEL, DAISY, VOLCANO, make_photographs, make_set, some_classes
from PIL import Image

import duckrabbit as dr
from duckrabbit.core.io.temporary import output_path
from duckrabbit.stimuli.images import read_png


def test_a_template_without_a_set_runs_once_the_set_is_there(tmp_path, run):
    study = dr.init_study("dujmovic-1", tmp_path / "study")
    shutil.move(make_set(tmp_path / "set", some_classes(5)), study / "stimuli")
    assert "duckrabbit foils" in run("check", study).stderr
    assert run("foils", study).exit_code == run("check", study).exit_code == 0


@pytest.mark.parametrize(
    ("template", "labels", "photographed", "message"),
    [
        ("zhou-4", 1, 0, "the set has only one label"),
        ("zhou-6", 3, 2, "has no photographs of"),
        ("zhou-1", 3, 3, "shows no example photographs"),
    ],
)
def test_material_that_cannot_serve_is_refused(template, labels, photographed, message, tmp_path):
    stimuli = make_set(tmp_path / "set", some_classes(labels) * 2)
    examples = (
        make_photographs(tmp_path / "photos", some_classes(photographed)) if photographed else None
    )
    with pytest.raises(dr.UserError, match=message):
        dr.init_study(template, tmp_path / "study", stimuli=stimuli, examples=examples)
    assert not list(tmp_path.glob("*study*"))


def test_examples_in_memory_give_the_same_files_as_their_folder(tmp_path):
    stimuli = make_set(tmp_path / "set", [BAGEL, DAISY, VOLCANO])
    folder = make_photographs(tmp_path / "photos", [BAGEL, DAISY, VOLCANO])
    arrays = {
        name: np.stack([read_png(path) for path in sorted((folder / name).iterdir())])
        for name in ("bagel", "daisy", "volcano")
    }
    in_memory = {
        BAGEL: arrays["bagel"],
        "daisy": torch.tensor(arrays["daisy"]).permute(0, 3, 1, 2) / 255,
        "Volcanos": [Image.fromarray(image) for image in arrays["volcano"]],
    }
    first = dr.init_study("zhou-6", tmp_path / "first", stimuli=stimuli, examples=folder)
    second = dr.init_study("zhou-6", tmp_path / "second", stimuli=stimuli, examples=in_memory)
    assert len(content(first / "examples")) == 15
    assert content(first / "examples") == content(second / "examples")
    with pytest.raises(dr.UserError, match=r"^`examples=` has no photographs of volcano"):
        dr.init_study(
            "zhou-6",
            tmp_path / "third",
            stimuli=stimuli,
            examples=dict(list(in_memory.items())[:2]),
        )


def test_a_set_that_will_be_deleted_at_exit_is_refused(tmp_path):
    temporary = dr.open_set(make_set(output_path(None, "set"), some_classes(3)))
    with pytest.raises(dr.UserError, match=r"A set in `stimuli=` was made without `out=`"):
        dr.init_study("zhou-1", tmp_path / "study", stimuli=temporary)
    assert not list(tmp_path.iterdir())


def test_an_error_names_the_argument_in_python_and_the_flag_in_a_shell(run, tmp_path):
    with pytest.raises(dr.UserError, match="Leave out `one_sitting=`"):
        dr.init_study("zhou-1", tmp_path / "study", one_sitting=True)
    assert "Leave out --one-sitting" in run("init", "zhou-1", "study", "--one-sitting").stderr
