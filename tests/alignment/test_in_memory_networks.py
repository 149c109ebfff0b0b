"""Aligning a base model or a panel that exists only as a Python object."""

import copy
import gc
import json
import threading
from weakref import WeakValueDictionary

import pytest
import torch
from module_state import module_state
from torch import nn

import duckrabbit as dr
from duckrabbit.models.aligned import in_memory

EITHER_METHOD = [{}, {"method": "paper", "effort": 0.003}]


def small_network():
    return nn.Sequential(nn.Conv2d(1, 4, 4, 4), nn.ReLU(), nn.Flatten(), nn.Linear(196, 10)).eval()


@pytest.fixture
def start_new_process(monkeypatch):
    """Forget every network, which is all that a new process would lack."""
    return lambda: monkeypatch.setattr(in_memory, "_COPIES", WeakValueDictionary())


@pytest.mark.parametrize("options", EITHER_METHOD)
def test_the_models_load_here_and_in_a_new_process_that_is_given_the_network(
    align_quickly, two_people, pixels, start_new_process, options
):
    network = small_network()
    before = module_state(network)
    alignment = align_quickly(two_people, model=network, **options)
    assert alignment.results["group"]["nll"] < alignment.results["base"]["nll"]
    assert "open_alignment" in alignment.results["notes"][-1]
    expected = alignment.participant_model("odd0").probabilities(pixels)
    assert (dr.load_model(alignment.participants["odd0"]).probabilities(pixels) == expected).all()
    assert (alignment.group_model.probabilities(pixels) != expected).any()

    start_new_process()
    with pytest.raises(dr.UserError, match=r"Sequential, which was never saved.*open_alignment"):
        dr.load_model(alignment.participants["odd0"])
    rebuilt = small_network().train()
    rebuilt.load_state_dict(network.state_dict())
    reopened = dr.open_alignment(alignment.folder, models=rebuilt)
    assert (reopened.participant_model("odd0").probabilities(pixels) == expected).all()
    assert (module_state(network), rebuilt.training) == (before, True)


def test_a_panel_and_a_label_map_in_memory_work_and_stay_as_they_were(
    align_quickly, two_people, pixels, start_new_process, tmp_path
):
    (parity := tmp_path / "parity.yaml").write_text(
        "rule: sum\ngroups: {even: [0, 2, 4, 6, 8], odd: [1, 3, 5, 7, 9]}"
    )
    labels = two_people["response"].astype(int).mod(2).map({0: "even", 1: "odd"})
    base = dr.Classifier(small_network(), range(10), (1, 28, 28), name="mine", mean=[0.1]).eval()
    panel = [small_network(), "digits/logistic"]
    before = [module_state(base), module_state(panel[0])]
    options = {"model": base, "panel": panel, "labels": parity}
    alignment = align_quickly(two_people.assign(response=labels), **options)
    expected = alignment.group_model.probabilities(pixels)
    assert expected.shape == (150, 2)
    assert [module_state(base), module_state(panel[0])] == before

    start_new_process()
    with pytest.raises(dr.UserError, match="built on Sequential, and nothing in `models=`"):
        dr.open_alignment(alignment.folder, models=base)
    reopened = dr.open_alignment(alignment.folder, models=[panel[0], base])
    assert (reopened.group_model.probabilities(pixels) == expected).all()


def test_another_network_is_refused_even_if_its_weights_are_the_same(align_quickly, two_people):
    network = small_network()
    folder = align_quickly(two_people, model=network).folder
    other_layers = copy.deepcopy(network)
    other_layers[1] = nn.Tanh().eval()
    other_labels = dr.Classifier(network, "9876543210", (1, 28, 28))
    for wrong in (small_network(), other_layers, other_labels, nn.Linear(3, 10)):
        with pytest.raises(dr.UserError, match="same weights, labels and outputs"):
            dr.open_alignment(folder, models=wrong)


def test_a_folder_that_stores_only_the_hash_opens(
    align_quickly, two_people, pixels, start_new_process
):
    network = small_network()
    alignment = align_quickly(two_people, model=network)
    expected = alignment.group_model.probabilities(pixels)
    card = json.loads((alignment.group / "model.json").read_text())
    del card["networks"][0]["outputs"]  # As release 0.1.0 wrote it.
    (alignment.group / "model.json").write_text(json.dumps(card))
    start_new_process()
    reopened = dr.open_alignment(alignment.folder, models=network)
    assert (reopened.group_model.probabilities(pixels) == expected).all()


def test_the_copy_outlasts_later_training_and_is_freed_with_its_owners(
    align_quickly, two_people, pixels, tmp_path
):
    network = small_network()
    group = align_quickly(two_people, None, model=network).group
    gc.collect()  # Only the network is left to keep the copy.
    expected = dr.load_model(group).probabilities(pixels)
    saved = dr.open_alignment(group.parent).save(tmp_path / "saved")
    nn.init.zeros_(network[3].weight)
    del network
    gc.collect()  # And here only the alignment.
    assert (saved.group_model.probabilities(pixels) == expected).all()
    del saved
    gc.collect()
    with pytest.raises(dr.UserError, match="never saved"):
        dr.load_model(group)


def test_a_loaded_model_counts_as_in_memory_once_it_has_been_changed(align_quickly, two_people):
    model = dr.load_model("digits/logistic")
    unchanged = align_quickly(two_people, "unchanged", model=model)
    with torch.no_grad():
        next(model.parameters()).mul_(0.5)
    changed = align_quickly(two_people, "changed", model=model)
    sources = [each.results["settings"]["model"]["source"] for each in (unchanged, changed)]
    assert (sources, model.source) == (["digits/logistic", None], "digits/logistic")
    assert changed.group_model.labels == model.labels


def test_an_earlier_group_can_be_the_base_of_another(
    align_quickly, two_people, pixels, start_new_process
):
    network = small_network()
    first = align_quickly(two_people, "first", model=network)
    second = align_quickly(two_people, "second", model=first.group_model)
    expected = second.group_model.probabilities(pixels)
    start_new_process()
    reopened = dr.open_alignment(second.folder, models=network)
    assert (reopened.group_model.probabilities(pixels) == expected).all()


def test_a_network_that_cannot_be_copied_is_refused(align_quickly, two_people):
    network = small_network()
    network.lock = threading.Lock()
    with pytest.raises(dr.UserError, match=r"cannot be copied .* file\.py:function"):
        align_quickly(two_people, model=network)
