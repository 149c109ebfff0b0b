import shutil

import numpy as np
import pytest
import torch
from module_state import module_state

import duckrabbit as dr
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.models.base.validate import require_gradients
from duckrabbit.models.io.folder import BUNDLED
from duckrabbit.models.load_prior import load_prior

# A user's file of model functions, most of which have a fault.
SOURCE = """
from torch import from_numpy, nn

class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function

class Detached(nn.Flatten):
    def forward(self, x):
        return super().forward(x).detach()

def plain(): return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(784, 3))
def softmax(): return nn.Sequential(plain(), nn.Softmax(1))
def narrow(): return nn.Linear(5, 3)
def maps(): return nn.Conv2d(1, 3, 1)
def detached(): return nn.Sequential(Detached(), nn.Linear(784, 3))
def rounded(): return Function(lambda x: x.round().flatten(1)[:, 300:303] * 9 - 1)
def numpy(): return Function(lambda x: from_numpy(x.numpy()).flatten(1)[:, :3] - 1)
def noisy(): return Function(lambda x: nn.functional.dropout(x.flatten(1), training=True))
def batched(): return nn.Sequential(plain(), nn.BatchNorm1d(3, track_running_stats=False))
def colour(): return nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
def text(): return "a model"
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


def test_a_bare_module_is_frozen_and_labelled_by_index(file, caplog):
    model = dr.load_model(f"{file}:plain")
    assert "in training mode" in caplog.text
    pixels = torch.ones(1, 1, 28, 28)
    assert model.labels.ids == ("0", "1", "2")
    assert torch.equal(model(pixels), model(pixels))
    assert not model(pixels).requires_grad


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("softmax", "softmax would be applied twice"),
        ("narrow", "fails on 3 images of shape"),
        ("maps", "must return one tensor of logits"),
        ("detached", "No gradient passes"),
        ("rounded", "No gradient passes"),
        ("numpy", "No gradient passes"),
        ("noisy", "as in training mode"),
        ("batched", "fails on 1 images|as in training mode"),
        ("text", "returned a str"),
        ("absent", "no attribute 'absent'"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(file, function, message):
    with pytest.raises(dr.UserError, match=message):
        require_gradients(dr.load_model(f"{file}:{function}"))


def test_models_and_priors_are_not_mistaken_for_each_other():
    with pytest.raises(dr.UserError, match="is a prior"):
        dr.load_model("digits/prior")
    with pytest.raises(dr.UserError, match="is a classifier"):
        load_prior("digits/mlp")


def test_damaged_weights_are_reported(tmp_path):
    folder = shutil.copytree(BUNDLED / "digits/logistic", tmp_path / "model")
    (folder / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(dr.UserError, match="damaged"):
        dr.load_model(folder)


def test_a_bare_module_gets_the_shape_asked_for_or_a_usual_one(file):
    assert dr.load_model(f"{file}:colour").shape == (3, 224, 224)
    assert dr.load_model(f"{file}:colour", shape=(3, 9, 7)).shape == (3, 9, 7)


def test_the_users_own_module_is_refused_in_training_mode_before_it_is_called():
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.BatchNorm1d(784))
    with pytest.raises(dr.UserError, match="training mode"):
        dr.load_model(network)
    assert network[1].num_batches_tracked == 0


def test_an_ensemble_averages_probabilities_by_label_id():
    lenet, mlp = dr.load_model("digits/lenet"), dr.load_model("digits/mlp")
    reverse = torch.nn.Linear(10, 10, bias=False)
    reverse.weight.data = torch.eye(10).flip(0)
    backwards = dr.Classifier(torch.nn.Sequential(mlp, reverse).eval(), "9876543210", (1, 28, 28))
    images = np.random.default_rng(0).integers(256, size=(4, 28, 28), dtype=np.uint8)
    mean = (lenet.probabilities(images) + mlp.probabilities(images)) / 2
    assert dr.load_model([lenet, backwards]).probabilities(images) == pytest.approx(mean, abs=1e-6)
    with pytest.raises(dr.UserError, match="different labels"):
        dr.load_model([lenet, "digits/surrogate"])


BRIEF = {"steps": 2, "threshold": 0.0, "one_stroke": False}


def own_classifier():
    """As a user would make it: not frozen, unnamed, and with only the network in eval mode."""
    layers = (torch.nn.Flatten(), torch.nn.Linear(784, 10), torch.nn.BatchNorm1d(10))
    return dr.Classifier(torch.nn.Sequential(*layers).eval(), range(10), (1, 28, 28))


def test_models_of_one_name_are_told_apart_without_renaming_the_users_objects():
    models = [own_classifier() for _ in range(3)]
    before = list(map(module_state, models))
    pooled = LabelMap("parity", "sum", {"even": ["0", "2"], "odd": ["1", "3"]})
    assert dr.load_model(models, labels=pooled).name == "unnamed + unnamed (2) + unnamed (3)"
    assert dr.load_model(dr.load_model(models)).labels == models[0].labels
    with pytest.raises(dr.UserError, match="given twice"):
        dr.load_model([*models, models[1]])
    assert list(map(module_state, models)) == before


@pytest.mark.parametrize(
    "use",
    [
        lambda model, made, out: dr.synthesize("noise", out, models=model, targets="3"),
        lambda model, made, out: dr.synthesize(
            "boundary", out, models=model, targets="3:5", count=1, surrogate=None, settings=BRIEF
        ),
        lambda model, made, out: dr.score_set(made, [own_classifier(), model]),
        lambda model, made, out: dr.import_images(made / "images", out, models=model),
    ],
    ids=["noise", "boundary", "score_set", "import_images"],
)
def test_the_users_own_classifier_comes_back_as_it_was(use, stimuli, tmp_path):
    model = own_classifier()
    before = module_state(model)
    use(model, stimuli, tmp_path / "out")
    assert module_state(model) == before


def test_a_model_function_leaves_the_callers_random_state_alone(file):
    before = torch.get_rng_state()
    dr.load_model(f"{file}:colour")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (torch.nn.Linear(28, 3).half().eval(), r"Call \.cpu\(\)\.float\(\)"),
        (len, "is not a model"),
        ([None], "A NoneType is not a model"),
    ],
)
def test_other_things_in_place_of_a_model_get_a_cure(given, message):
    with pytest.raises(dr.UserError, match=message):
        dr.load_model(given)
