"""Searches in bfloat16. A processor without it emulates it, slowly, so the models are tiny."""

import pytest
import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.synthesis.gradients import precision

BFLOAT16 = {"precision": "bfloat16"}


class Watched(nn.Module):
    """Runs `network`, and passes its logits through `in_bfloat16` whenever they are bfloat16."""

    def __init__(self, network, in_bfloat16):
        super().__init__()
        self.network, self.in_bfloat16 = network, in_bfloat16

    def forward(self, pixels):
        logits = self.network(pixels)
        return self.in_bfloat16(logits) if logits.dtype == torch.bfloat16 else logits


def digit_model(in_bfloat16):
    model = dr.load_model("digits/mlp")
    model.network = Watched(model.network, in_bfloat16).eval()
    return model


def large_model(classes=3):
    layers = [nn.Conv2d(3, 4, 9, 8), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten()]
    network = nn.Sequential(*layers, nn.Linear(256, classes))
    return dr.Classifier(network, range(classes), (3, 72, 72), mean=(0.5,), std=(0.05,)).eval()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("noise", {"step_size": 2}),
        ("perturb", {"epsilon": 100, "threshold": 0.999}),
        ("jsma", {"others": "weighted"}),
        ("patch", {"area": 0.5, "step_size": 0.02}),
    ],
)
def test_an_image_that_passes_only_in_bfloat16_is_searched_further(method, settings, tmp_path):
    model = digit_model(lambda logits: logits + 1.0 * (torch.arange(10) == 3))
    made = dr.synthesize(
        method, tmp_path / "set", models=model, targets="3", count=12, settings=settings | BFLOAT16
    )
    assert set(made.manifest["search_precision"]) == {"bfloat16"}
    assert (len(made), made.info["targets"][0]["attempts"]) == (12, 12)


def test_jsma_tries_again_in_full_precision_where_bfloat16_fails(tmp_path, caplog):
    model = digit_model(lambda logits: 2 * logits.detach() - logits)  # The gradient is reversed.
    options = {"models": model, "targets": "3", "count": 2}
    full = dr.synthesize("jsma", tmp_path / "full", **options)
    retried = dr.synthesize("jsma", tmp_path / "retried", **options, settings=BFLOAT16)
    assert "cannot use" not in caplog.text
    assert retried.manifest["search_precision"].tolist() == ["full"] * 2
    assert retried.manifest["sha256"].tolist() == full.manifest["sha256"].tolist()


@pytest.mark.parametrize(
    ("asked", "native", "large", "used"),
    [
        ("auto", True, True, "bfloat16"),
        ("auto", False, True, "full"),
        ("auto", True, False, "full"),
        ("full", True, True, "full"),
    ],
)
def test_auto_means_bfloat16_for_large_images_on_a_processor_that_has_it(
    asked, native, large, used, tmp_path, monkeypatch
):
    monkeypatch.setattr(precision, "has_native_bfloat16", lambda device: native)
    model = large_model() if large else "digits/mlp"
    made = dr.synthesize(
        "noise", tmp_path / "set", models=model, count=1, settings={"precision": asked}
    )
    assert made.info["settings"]["precision"] == asked
    assert made.manifest["search_precision"].tolist() == [used]


@pytest.mark.parametrize(
    ("in_bfloat16", "reason"),
    [(lambda logits: logits.detach().numpy(), "TypeError"), (torch.neg, "other logits")],
)
def test_a_model_that_fails_in_bfloat16_is_searched_in_full(in_bfloat16, reason, tmp_path, caplog):
    model = digit_model(in_bfloat16)
    made = dr.synthesize("noise", tmp_path / "set", models=model, count=2, settings=BFLOAT16)
    assert made.manifest["search_precision"].tolist() == ["full"] * 2
    assert "cannot use bfloat16" in caplog.text
    assert reason in caplog.text


def test_an_ensemble_with_a_label_map_repeats_exactly_and_leaves_the_models_as_they_were(tmp_path):
    models = [large_model(4), large_model(4)]
    labels = LabelMap("halves", "sum", {"low": ["0", "1"], "high": ["2", "3"]})
    models[1].name = "second"
    made = dr.synthesize(
        "noise", tmp_path / "noise", models=models, labels=labels, settings=BFLOAT16
    )
    options = {"models": models, "labels": labels, "images": made.folder / "images"}
    first, second = (
        dr.synthesize("jsma", tmp_path / name, **options, settings=BFLOAT16 | {"theta": 1})
        for name in ("first", "second")
    )
    assert first.manifest["search_precision"].tolist() == ["bfloat16"] * 2
    assert first.manifest["sha256"].tolist() == second.manifest["sha256"].tolist()
    for weight in (weight for model in models for weight in model.parameters()):
        assert (weight.dtype, weight.requires_grad, weight.grad) == (torch.float32, True, None)


def test_a_gpu_searches_in_full_and_says_so(gpu, tmp_path, caplog):
    made = dr.synthesize("noise", tmp_path / "set", models="digits/mlp", count=1, settings=BFLOAT16)
    assert made.manifest["search_precision"].tolist() == ["full"]
    assert "on a GPU" in caplog.text
