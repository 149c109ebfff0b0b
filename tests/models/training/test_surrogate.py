import numpy as np
import pandas as pd
import pytest
from colour_fields import colour_fields, stored_weights, write_classes

import duckrabbit as dr
from duckrabbit.models.io.folder import read_card
from duckrabbit.stimuli.images import read_png

BRIEF = {"architecture": "mlp", "effort": 0.02}


@pytest.fixture
def ratings(tmp_path):
    """Three made-up raters who call green images real and red ones not."""
    folder = write_classes(tmp_path / "rated", colour_fields(["red", "green"]))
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
def test_answers_that_are_not_realism_ratings_are_refused(ratings, tmp_path, change, message):
    with pytest.raises(dr.UserError, match=message):
        dr.train_surrogate(ratings.assign(**change), tmp_path / "set", tmp_path / "real")


def test_named_images_in_memory_give_the_surrogate_that_their_set_gives(ratings, tmp_path):
    stimuli, before = dr.open_set(tmp_path / "set"), ratings.copy()
    by_name = dict(zip(stimuli.manifest["id"], stimuli.images(), strict=True))
    from_set = dr.train_surrogate(ratings, stimuli, **BRIEF)
    from_memory = dr.train_surrogate(ratings, by_name, **BRIEF)
    assert stored_weights(from_memory.folder) == stored_weights(from_set.folder)
    pd.testing.assert_frame_equal(ratings, before)
    by_name.popitem()
    with pytest.raises(dr.UserError, match=r"1 rated images, .* are not in `stimuli=`"):
        dr.train_surrogate(ratings, by_name, **BRIEF)


def test_the_images_of_a_batch_are_rated_by_their_position():
    images = np.concatenate(list(colour_fields(["red", "green"]).values()))
    ratings = pd.DataFrame({"stimulus": range(20), "response": ["no"] * 10 + ["yes"] * 10})
    trained = dr.train_surrogate(ratings.assign(participant="a"), list(images), **BRIEF)
    assert trained.model.probabilities(images).argmax(1).tolist() == [0] * 10 + [1] * 10
