"""Training on the user's own images and ratings."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

import duckrabbit as dr
from duckrabbit.models.io.folder import read_card
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.training import checkpoints
from duckrabbit.models.training.holdout import rating_figures
from duckrabbit.models.training.linear_probe import ridge_head
from duckrabbit.models.training.optim import seeded
from duckrabbit.stimuli.images import read_png

COLOURS = {"red": (170, 60, 60), "green": (60, 170, 60), "bleu clair": (60, 60, 170)}


def paint(folder, colours=COLOURS, each=10, seed=0):
    """Noisy fields of one colour a class, 10 pixels high and 14 wide."""
    random = np.random.default_rng(seed)
    for name, colour in colours.items():
        (folder / name).mkdir(parents=True)
        for number in range(each):
            pixels = colour + random.integers(-60, 60, (10, 14, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture
def photos(tmp_path):
    return paint(tmp_path / "photos")


def held_out(model):
    return (model / "held_out.txt").read_text(encoding="utf-8").splitlines()


def test_a_classifier_scores_on_its_held_out_files_as_it_says(photos, tmp_path, run):
    done = run("train", "classifier", "photos", "--out", "model", "--effort", 0.08)
    assert "accuracy 100.0% (95% interval 54.1% to 100.0%) on 6 held-out images" in done.output
    assert "the commonest answer scores 33.3%" in done.output
    model, files = dr.load_model(tmp_path / "model"), held_out(tmp_path / "model")
    assert (model.shape, set(model.labels.ids)) == ((3, 10, 14), set(COLOURS))
    chances = model.probabilities(np.stack([read_png(tmp_path / file) for file in files]))
    own = chances[range(6), [model.labels.ids.index(file.split("/")[1]) for file in files]]
    assert -np.log(own).mean() == pytest.approx(read_card(tmp_path / "model")["test"]["nll"], 1e-3)


def test_held_out_images_do_not_touch_the_weights(photos, tmp_path):
    dr.train_classifier(photos, tmp_path / "a", effort=0.01)
    for file in held_out(tmp_path / "a"):
        Image.fromarray(255 - read_png(file)).save(file)
    dr.train_classifier(photos, tmp_path / "b", effort=0.01)
    first, second = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "ab")
    assert first == second


def test_copies_of_training_images_do_not_count(photos, tmp_path):
    test = paint(tmp_path / "test", each=2, seed=1)
    Image.fromarray(read_png(photos / "red/3.png") + 1).save(test / "red/again.bmp")
    figures = dr.train_classifier(
        photos, tmp_path / "a", test=test, architecture="mlp", effort=0.01
    )
    assert (figures["images"], figures["copies_left_out"]) == (6, 1)
    assert read_card(tmp_path / "a")["training"]["images"] == 30


def test_a_head_on_a_backbone_needs_no_download_to_load_again(photos, tmp_path, monkeypatch):
    options = {"backbone": "timm/resnet18.a1_in1k", "backbone_size": 32}
    assert dr.train_classifier(photos, tmp_path / "model", **options)["accuracy"] == 1
    monkeypatch.delattr("timm.models._builder.load_pretrained")
    model = dr.load_model(tmp_path / "model")
    green = model.probabilities(read_png(photos / "green/0.png")[None])
    assert model.labels.ids[green.argmax()] == "green"


def test_the_head_is_the_ridge_regression_of_scikit_learn():
    with seeded(0):
        features = 3 * torch.randn(90, 4) + 5
        classes = (features[:, :3] + 3 * torch.randn(90, 3)).argmax(1)
        weight, bias, penalty = ridge_head(features, torch.eye(3)[classes])
    inputs = (features - features.mean(0)) / (features - features.mean(0)).std()
    theirs = LogisticRegression(C=1 / (90 * penalty), tol=1e-8).fit(inputs.double(), classes)
    ours = (features @ weight.T + bias).softmax(1).numpy()
    assert ours == pytest.approx(theirs.predict_proba(inputs.double()), abs=2e-3)


@pytest.mark.parametrize(
    ("train", "options", "stops"),
    [
        (dr.train_classifier, {"effort": 0.012, "mirror": True}, ["classifier"]),
        (dr.train_prior, {"effort": 0.003}, ["prior: autoencoder", "prior: denoiser"]),
        (
            dr.train_prior,
            {"effort": 0.0008, "architecture": "unet", "size": 8, "width": 8},
            ["prior"],
        ),
    ],
)
def test_a_stopped_run_goes_on_to_the_same_weights(
    photos, tmp_path, monkeypatch, train, options, stops
):
    def weights(name):
        return next((tmp_path / name).rglob("*.safetensors")).read_bytes()

    def note(task, done, total):
        steps.append((task, done))
        if stops[len(stopped) :][:1] == [task] and done == 3:
            stopped.append(task)
            raise KeyboardInterrupt

    train(photos, tmp_path / "whole", **options)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    steps, stopped = [], []
    for _ in stops:
        with pytest.raises(KeyboardInterrupt, match="same command again"):
            train(photos, tmp_path / "parts", **options, progress=note)
        assert not (tmp_path / "parts").exists()
    with pytest.raises(dr.UserError, match="differs in: seed"):
        train(photos, tmp_path / "parts", **options, seed=1)
    train(photos, tmp_path / "parts", **options, progress=note)
    assert weights("parts") == weights("whole")
    assert [steps.count((task, 2)) for task in stops] == [1] * len(stops)
    assert not (tmp_path / "parts.resume").exists()
    if train is dr.train_prior:
        prior = load_prior(tmp_path / "parts")
        shape = (3, 8, 8) if "size" in options else (3, 10, 14)
        assert prior.decode(prior.encode(torch.rand(2, *shape))).shape == (2, *shape)


@pytest.fixture
def ratings(tmp_path):
    """Three raters who call green images real and red ones not."""
    folder = paint(tmp_path / "rated", {name: COLOURS[name] for name in ("red", "green")})
    manifest = dr.import_images(folder, tmp_path / "set").manifest
    greens = [read_png(tmp_path / "set" / file)[..., 1].mean() > 110 for file in manifest["file"]]
    table = pd.DataFrame({"stimulus": manifest["id"], "response": np.where(greens, "yes", "no")})
    return pd.concat([table.assign(participant=name) for name in "abc"], ignore_index=True)


def test_a_surrogate_learns_from_the_ratings_that_count(ratings, tmp_path, run):
    contrary = ratings.assign(response=ratings["response"].map({"yes": "no", "no": "yes"}))
    ignored = [
        contrary.assign(participant=contrary["participant"] + "x", excluded="too fast"),
        contrary.assign(participant=contrary["participant"] + "m", kind="model"),
        ratings[:1].assign(stimulus="catch/1", catch=True),
    ]
    pd.concat([ratings, *ignored]).to_csv(tmp_path / "ratings.csv", index=False)
    options = ("--stimuli", "set", "--out", "real", "--architecture", "mlp", "--effort", 0.05)
    assert "accuracy 100.0%" in run("train", "surrogate", "ratings.csv", *options).output
    card = read_card(tmp_path / "real")
    assert [card["training"][key] for key in ("raters", "answers", "kind")] == [3, 48, "human"]
    green = read_png(tmp_path / "rated/green/0.png")[None]
    assert dr.load_model(tmp_path / "real").probabilities(green)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"response": "7"}, "a rating is yes or no"),
        ({"response": "yes"}, "both yes and no"),
        ({"prompt": "cat"}, "ask about a label"),
        ({"kind": ["human"] * 40 + ["simulated"] * 20}, "never pooled"),
        ({"stimulus": [f"other{n}" for n in range(60)]}, "in none of the sets"),
    ],
)
def test_other_answers_make_no_surrogate(ratings, tmp_path, change, message):
    with pytest.raises(dr.UserError, match=message):
        dr.train_surrogate(ratings.assign(**change), tmp_path / "set", tmp_path / "real")


def test_the_figures_of_ratings_count_single_answers():
    figures = rating_figures(np.array([0.8, 0.4]), np.array([[1.0, 3], [1, 0]]), 0.25, 0)
    assert (figures["accuracy"], figures["baseline_accuracy"]) == (0.8, 0.4)
    assert figures["nll"] == pytest.approx(-np.log(0.2 * 0.8**3 * 0.6) / 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("classifier photos/red", "has no class"),
        ("classifier nowhere", "not a folder"),
        ("classifier parts", "Give parts/train --test parts/val"),
        ("classifier parts/val", "holds one class"),
        ("classifier photos --test parts", "parts of a data set"),
        ("classifier photos --test photos", "Every held-out image is a copy"),
        ("classifier photos --test-share 20", "between 0 and 1"),
        ("classifier photos --size big", "no size"),
        ("classifier photos --size 4", "8 or more"),
        ("classifier photos --architecture resnt", "Did you mean 'resnet'"),
        ("classifier photos --architecture lenet --size 8", "cannot take images of 8×8"),
        ("classifier photos --backbone resnet18", "Write timm/NAME"),
        ("classifier photos --backbone timm/resnet18 --mirror", "from scratch"),
        ("classifier photos --device gpu", "no device"),
        ("prior photos --architecture unet", "multiple of 4"),
        ("prior photos --width 5", "multiple of 8"),
        ("prior parts", "A prior needs 10"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(photos, tmp_path, run, line, message):
    for part in ("train", "val"):
        (tmp_path / "parts" / part / "red").mkdir(parents=True)
        shutil.copy(photos / "red/0.png", tmp_path / "parts" / part / "red")
    done = run("train", *line.split(), "--out", "new")
    assert (done.exit_code, message in done.output) == (2, True), done.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["parts", "photos"]
