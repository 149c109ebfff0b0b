import numpy as np
import pytest
import torch
from colour_fields import COLOURS, colour_fields, stored_weights, write_classes
from PIL import Image

import duckrabbit as dr
from duckrabbit.models.io.folder import read_card
from duckrabbit.stimuli.images import read_png


@pytest.fixture
def photos(tmp_path):
    return write_classes(tmp_path / "photos", colour_fields())


def held_out(model):
    return (model / "held_out.txt").read_text(encoding="utf-8").splitlines()


def test_a_classifier_scores_on_its_held_out_files_as_it_says(photos, tmp_path, run):
    result = run("train", "classifier", "photos", "--out", "model", "--effort", 0.08)
    assert "accuracy 100.0% (95% interval 54.1% to 100.0%) on 6 held-out images" in result.output
    assert "the commonest answer scores 33.3%" in result.output
    model, files = dr.load_model(tmp_path / "model"), held_out(tmp_path / "model")
    assert (model.shape, set(model.labels.ids)) == ((3, 10, 14), set(COLOURS))
    probs = model.probabilities(np.stack([read_png(tmp_path / file) for file in files]))
    of_true_label = probs[range(6), [model.labels.ids.index(file.split("/")[1]) for file in files]]
    assert -np.log(of_true_label).mean() == pytest.approx(
        read_card(tmp_path / "model")["test"]["nll"], 1e-3
    )


def test_held_out_images_do_not_touch_the_weights(photos, tmp_path):
    dr.train_classifier(photos, tmp_path / "a", effort=0.01)
    for file in held_out(tmp_path / "a"):
        Image.fromarray(255 - read_png(file)).save(file)
    dr.train_classifier(photos, tmp_path / "b", effort=0.01)
    assert stored_weights(tmp_path / "a") == stored_weights(tmp_path / "b")


def test_copies_of_training_images_do_not_count(photos, tmp_path):
    test = write_classes(tmp_path / "test", colour_fields(each=2, seed=1))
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


def test_images_in_memory_give_the_model_that_their_folders_give(photos, tmp_path):
    options, test = {"architecture": "mlp", "effort": 0.01}, colour_fields(each=2, seed=1)
    from_files = dr.train_classifier(photos, test=write_classes(tmp_path / "t", test), **options)
    tensors = {k: torch.tensor(v).permute(0, 3, 1, 2) / 255 for k, v in colour_fields().items()}
    named = {f"{k}/{n}": Image.fromarray(v[n]) for k, v in test.items() for n in range(2)}
    from_memory = dr.train_classifier(tensors, test=named, **options)
    assert stored_weights(from_memory.folder) == stored_weights(from_files.folder)
    assert from_memory == from_files
    record = read_card(from_memory.folder)["training"]
    assert (record["folder"], record["test_folder"]) == ("in memory", "in memory")
    assert held_out(from_memory.folder)[-1] == "test/red/1.png"


@pytest.mark.parametrize(
    ("images", "test", "message"),
    [
        (colour_fields()["red"], None, "has no class. Pass a dict from each label"),
        (colour_fields(["red"]), None, "`images=` holds one class, 'red'"),
        (colour_fields(["red", "green"]), colour_fields(), "`test=` has .* but `images=` does"),
        (dict.fromkeys(["train", "val"], colour_fields()["red"]), None, "test images as `test=`"),
    ],
)
def test_a_mistake_in_memory_names_the_argument(images, test, message):
    with pytest.raises(dr.UserError, match=message):
        dr.train_classifier(images, test=test)
