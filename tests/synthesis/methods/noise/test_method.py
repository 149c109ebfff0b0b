"""`noise`, judged from its saved files."""

import numpy as np
import pytest

import duckrabbit as dr

LENET, MLP = "digits/lenet", "digits/mlp"


def target_probs(model, made):
    probs = dr.load_model(model).probabilities(made.images())
    return probs[range(len(made)), made.manifest["target_a"].astype(int)]


def test_noise_reaches_the_chosen_confidence_and_stays_static(tmp_path):
    made = dr.synthesize(
        "noise", tmp_path / "set", models=LENET, count=20, settings={"threshold": 0.9999}
    )
    assert made.manifest["target_a"].tolist() == [str(n // 2) for n in range(20)]
    assert set(made.manifest["target_b"]) == {""}
    assert target_probs(LENET, made).min() > 0.9999
    images = made.images()
    assert abs(np.corrcoef(images[:, :, 1:].ravel(), images[:, :, :-1].ravel())[0, 1]) < 0.2


def test_an_ensemble_passes_by_its_mean_or_by_every_model(tmp_path):
    for every in (False, True):
        settings = {"threshold": 0.6, "every_model": every}
        made = dr.synthesize("noise", tmp_path / str(every), models=[LENET, MLP], settings=settings)
        each = np.array([target_probs(LENET, made), target_probs(MLP, made)])
        assert each.mean(0).min() > 0.6
        assert (len(dr.verify_set(made.folder)), each.min() > 0.6) == (10, every)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("noise", "needs a model"),
        ("noise --model digits/mlp --targets 3:5", "not one class"),
        ("noise --model digits/mlp --targets 3,3", "listed twice"),
        ("noise --model digits/mlp --images digits", "starts from no image"),
        ("noise --model digits/mlp --prior digits/prior", "uses no prior"),
        ("noise --model digits/mlp --threshold 99", "below 1"),
        ("noise --model digits/mlp --labels object16", "Did you mean 'objects16'"),
        ("noise --model digits/mlp --labels animals9", "digits/mlp has no class"),
        ("noise --model digits/mlp --precision half", "half"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, digits, tmp_path, line, message):
    result = run("synth", *line.split(), "--out", "new")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["digits"]
