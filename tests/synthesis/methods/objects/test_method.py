import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from torch import nn

import duckrabbit as dr
from duckrabbit.stimuli.images import read_png
from duckrabbit.synthesis.methods.objects.builtin_meshes import IMAGENET_CLASSES, SHAPES
from duckrabbit.synthesis.methods.objects.eot import evaluate_poses
from duckrabbit.synthesis.methods.objects.mesh_sources import Meshes
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE

QUICK = {"steps": 40, "poses": 1, "unseen_poses": 12, "upright": False}


class Hue(nn.Module):
    """A classifier whose class is the strongest colour channel in the middle of the image."""

    def forward(self, pixels):
        return 40 * pixels[..., 6:10, 6:10].mean((2, 3))


@pytest.fixture
def hue():
    return dr.Classifier(Hue().eval(), ["red", "green", "blue"], (3, 16, 16))


@pytest.fixture
def box(tmp_path):
    mesh = trimesh.creation.box()
    mesh.visual.vertex_colors = (160, 110, 110, 255)
    mesh.export(tmp_path / "box.glb")
    return str(tmp_path / "box.glb")


def make(folder, model, images=None, **settings):
    return dr.synthesize(
        "object", folder, models=model, targets="blue", images=images, settings=QUICK | settings
    )


def test_the_exported_mesh_fools_from_new_poses(tmp_path, hue, box):
    made = make(tmp_path / "set", hue, mesh=(box,), steps=100)
    table = made.manifest
    assert table["view"].astype(int).tolist() == [1, 2, 3]
    assert table["object"].nunique() == 1
    assert set(zip(table.source, table.source_label, strict=True)) == {("box.glb", "red")}
    assert (hue.probabilities(made.images())[:, 2] > 0.95).all()
    poses = np.random.default_rng(5).uniform(-1, 1, (20, POSE_SIZE))
    for path, label in ((box, 0), (made.folder / table.object_file[0], 2)):
        meshes = Meshes([str(path)], hue)
        original = meshes.textured_object(next(iter(meshes)))
        _, probs, _ = evaluate_poses(hue, original, original.texture, poses)
        assert (probs.argmax(1) == label).sum() >= 17


def test_the_same_seed_gives_the_same_object(tmp_path, hue, box):
    settings = {"mesh": (box,), "steps": 8, "threshold": 0, "min_fooled": 0, "step_size": 0.1}
    first, second = (make(tmp_path / name, hue, **settings).manifest for name in "ab")
    assert len(first) == 3
    assert first.equals(second)


def test_a_heavier_lab_weight_changes_less_and_a_rejected_object_is_recorded(tmp_path, hue, box):
    light, heavy = (
        make(tmp_path / str(weight), hue, mesh=(box,), lab_weight=weight, steps=90, patience=1)
        for weight in (0, 50)
    )
    (near,), (far,) = heavy.info["objects"], light.info["objects"]
    assert near["lab_distance"] < far["lab_distance"] / 2
    assert (len(heavy), len(light)) == (0, 3)
    assert not list(heavy.folder.rglob("*.glb"))


def test_a_photograph_is_attacked_in_place_of_a_mesh(tmp_path, hue):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (30, 20), (160, 110, 110)).save(tmp_path / "photos" / "wall.png")
    made = make(tmp_path / "set", hue, tmp_path / "photos")
    assert made.manifest.source.tolist() == ["wall.png"] * 3
    assert made.manifest.fooled_share.astype(float).tolist() == [1] * 3
    changed = read_png(made.folder / made.manifest.object_file[0])
    assert hue.probabilities(changed[None])[0, 2] > 0.95


def test_a_digit_model_is_fooled_from_the_command_line(run, tmp_path):
    options = ("--model", "digits/lenet", "--mesh", "barrel", "--targets", 4, "--steps", 150)
    assert run("synth", "object", *options, "--unseen-poses", 30, "--out", "set").exit_code == 0
    scores = dr.load_model("digits/lenet").probabilities(dr.open_set(tmp_path / "set").images())
    assert (scores[:, 4] > 0.95).tolist() == [True] * 3


def test_every_built_in_shape_is_painted_and_knows_its_class():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, len(SHAPES)))
    meshes = Meshes(list(SHAPES), dr.Classifier(network, IMAGENET_CLASSES.values(), (3, 16, 16)))
    assert [meshes.true_label(name) for name in SHAPES] == list(IMAGENET_CLASSES.values())
    centres = {name: torch.tensor(meshes[name][6:10, 6:10]).float().mean((0, 1)) for name in SHAPES}
    assert centres["baseball"].min() > 150
    assert all(colour[0] > colour[2] + 15 for name, colour in centres.items() if name != "baseball")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mesh": ("turtel",)}, "Did you mean 'turtle'"),
        ({"mesh": ("teddy", "teddy")}, "Two meshes are named teddy"),
        ({"views": 13}, "only 12"),
    ],
)
def test_mistakes_are_named(tmp_path, hue, settings, message):
    with pytest.raises(dr.UserError, match=message):
        make(tmp_path / "set", hue, **settings)
    assert not list(tmp_path.iterdir())
