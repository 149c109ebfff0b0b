"""Observers may be names or objects, alone or mixed in a list."""

import numpy as np
import pytest
import torch
from torch import nn

import duckrabbit as dr


def always(digit):
    """A bare torch module that calls every image `digit`."""
    linear = nn.Linear(28 * 28, 10)
    with torch.no_grad():
        linear.weight.zero_()
        linear.bias.copy_(30 * torch.eye(10)[digit])
    return nn.Sequential(nn.Flatten(), linear).eval()


def test_a_classifier_answers_as_its_name_does(study):
    by_object = dr.simulate(study, 2, observers=dr.load_model("digits/logistic"))
    assert by_object.equals(dr.simulate(study, 2, observers="digits/logistic"))
    assert set(by_object["kind"]) == {"simulated"}


def test_a_bare_sequential_is_one_observer_and_is_left_as_it_was(study):
    module = always(7)
    table = dr.simulate(study, 5, observers=module)
    assert (table["response"] == "7").mean() > 0.9
    assert all(parameter.requires_grad for parameter in module.parameters())


def test_objects_with_one_name_are_told_apart_and_a_repeated_one_takes_more_turns(study):
    two, five = always(2), always(5)
    table = dr.simulate(study, 10, observers=[two, "guess", five, "guess", two])
    by_observer = table.groupby("observer")
    counts = by_observer["participant"].nunique().to_dict()
    assert counts == {"Sequential": 4, "Sequential (3)": 2, "guess": 4}
    usual = by_observer["response"].agg(lambda responses: responses.mode()[0])
    assert (usual["Sequential"], usual["Sequential (3)"]) == ("2", "5")


@pytest.mark.parametrize(
    ("observers", "message"),
    [("gues", "Did you mean 'guess'"), (np.mean, "Wrap a function"), (["guess", 3], "of type int")],
)
def test_what_is_no_observer_is_refused(study, observers, message):
    with pytest.raises(dr.UserError, match=message):
        dr.simulate(study, 1, observers=observers)
