"""`noise`, `perturb` and `controversial` with no prior, judged from their files."""

import json

import numpy as np
import pytest
import torch

import duckrabbit as dr
from duckrabbit.stimuli.images import read_png, write_png
from duckrabbit.synthesis.methods.perturb.budget import Budget

LENET, MLP = "digits/lenet", "digits/mlp"


def chances(model, made, column="target_a"):
    table = dr.load_model(model).probabilities(made.images())
    return table[np.arange(len(made)), made.manifest[column].astype(int)]


def changes(made, digits):
    return made.images() - np.stack([read_png(digits / s) for s in made.manifest["source"]]) * 1.0


def test_noise_reaches_the_chosen_confidence_and_stays_static(tmp_path):
    made = dr.synthesize(
        "noise", tmp_path / "set", models=LENET, count=20, settings={"threshold": 0.9999}
    )
    assert made.manifest["target_a"].tolist() == [str(n // 2) for n in range(20)]
    assert set(made.manifest["target_b"]) == {""}
    assert chances(LENET, made).min() > 0.9999
    images = made.images()
    assert abs(np.corrcoef(images[:, :, 1:].ravel(), images[:, :, :-1].ravel())[0, 1]) < 0.2


def test_an_ensemble_passes_by_its_mean_or_by_every_model(tmp_path):
    for every in (False, True):
        settings = {"threshold": 0.6, "every_model": every}
        made = dr.synthesize("noise", tmp_path / str(every), models=[LENET, MLP], settings=settings)
        each = np.array([chances(LENET, made), chances(MLP, made)])
        assert each.mean(0).min() > 0.6
        assert (len(dr.verify_set(made.folder)), each.min() > 0.6) == (10, every)


@pytest.mark.parametrize(("norm", "epsilon", "order"), [("linf", 70.9, np.inf), ("l2", 900, 2)])
def test_each_image_gets_one_try_within_the_budget(digits, tmp_path, norm, epsilon, order):
    settings = {"norm": norm, "epsilon": epsilon}
    made = dr.synthesize(
        "perturb", tmp_path / "set", models=LENET, images=digits, settings=settings
    )
    manifest = dr.verify_set(made.folder).manifest
    assert sum(account["attempts"] for account in made.info["targets"]) == 20
    assert len(made) >= 18
    assert manifest["true_label"].tolist() == [source[0] for source in manifest["source"]]
    assert (manifest["target_a"] != manifest["true_label"]).all()
    top = dr.load_model(LENET).probabilities(made.images()).argmax(1)
    assert top.tolist() == manifest["target_a"].astype(int).tolist()
    sizes = np.linalg.norm(changes(made, digits).reshape(len(made), -1), order, axis=1)
    assert sizes.max() <= epsilon
    assert sizes == pytest.approx(manifest[norm].astype(float))


def test_rounding_never_lengthens_a_change_past_the_budget():
    change = torch.full((1, 1, 10, 10), 0.55) + torch.linspace(0, 0.1, 100).view(10, 10)
    rounded = Budget("l2", 6.1).rounded(change)
    assert rounded.flatten().tolist() == [0] * 63 + [1] * 37


def test_a_count_is_spread_over_targets_and_uses_no_image_twice(digits, tmp_path):
    options = {"count": 12, "targets": "3,8", "settings": {"epsilon": 128}}
    manifest = dr.synthesize(
        "perturb", tmp_path / "s", models=LENET, images=digits, **options
    ).manifest
    assert manifest["target_a"].tolist() == ["3"] * 6 + ["8"] * 6
    assert manifest["source"].is_unique


def test_the_control_is_the_perturbation_upside_down(digits, tmp_path):
    settings = {"control": True, "original": True}
    made = dr.synthesize(
        "perturb", tmp_path / "set", models=LENET, images=digits, count=4, settings=settings
    )
    manifest = dr.verify_set(made.folder).manifest
    assert manifest["variant"].tolist() == ["adversarial", "control", "original"] * 4
    assert manifest["family"].tolist() == manifest["id"][::3].repeat(3).tolist()
    images, change = made.images(), changes(made, digits)
    assert np.array_equal(images[1::3], (images[2::3] + change[::3, ::-1]).clip(0, 255))
    assert not change[2::3].any()
    assert manifest["machine_label"][1::3].tolist() == manifest["true_label"][1::3].tolist()


def test_untargeted_images_lose_their_label_and_all_steps_make_them_stronger(digits, tmp_path):
    found = []
    for all_steps in (False, True):
        settings = {"untargeted": True, "all_steps": all_steps, "steps": 10}
        out = tmp_path / str(all_steps)
        made = dr.synthesize("perturb", out, models=MLP, images=digits, settings=settings)
        assert (dr.verify_set(out).manifest["machine_label"] != made.manifest["true_label"]).all()
        found.append(chances(MLP, made, "true_label").mean())
    assert found[1] < found[0] / 10


def test_verify_holds_a_set_to_its_budget_and_its_originals(tmp_path):
    made = dr.synthesize("perturb", tmp_path / "set", models=MLP, targets="3")
    info = made.info | {"budget": {"norm": "linf", "epsilon": 3}}
    (made.folder / "set.json").write_text(json.dumps(info))
    with pytest.raises(dr.UserError, match="than the budget allows"):
        dr.verify_set(made.folder)
    write_png(made.folder / made.manifest["original_file"][0], made.images()[0])
    with pytest.raises(dr.UserError, match="is missing or has changed"):
        dr.verify_set(made.folder)


def test_controversy_needs_no_prior(tmp_path):
    made = dr.synthesize(
        "controversial", tmp_path / "set", models=[LENET, MLP], prior=None, targets="3:7,7:3"
    )
    assert (len(dr.verify_set(made.folder)), made.info["prior"]) == (4, None)
    assert min(chances(LENET, made).min(), chances(MLP, made, "target_b").min()) > 0.9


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
        ("perturb --model digits/surrogate", "Name their folder with --images"),
        ("perturb --model digits/mlp --epsilon 0.03", "give 7.65"),
        ("perturb --model digits/mlp --epsilon nan", "greater than 0"),
        ("perturb --model digits/mlp --untargeted --targets 3", "takes no --targets"),
        ("perturb --model digits/mlp --images digits/3 --targets 3", "already has the label 3"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, digits, tmp_path, line, message):
    result = run("synth", *line.split(), "--out", "new")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["digits"]
