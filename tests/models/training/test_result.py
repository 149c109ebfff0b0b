import json

import pytest
from colour_fields import colour_fields, stored_weights

import duckrabbit as dr
from duckrabbit.models.io.folder import read_card
from duckrabbit.models.load import model_source
from duckrabbit.models.load_prior import prior_shape


@pytest.fixture(scope="module")
def trained():
    return dr.train_classifier(colour_fields(), architecture="logistic", effort=0.02)


def test_it_is_the_plain_dict_of_figures_that_the_card_holds(trained):
    assert trained == json.loads(json.dumps(trained)) == read_card(trained.folder)["test"]


def test_it_stands_for_its_model(trained, tmp_path):
    made = dr.synthesize("noise", tmp_path / "set", models=trained, targets="red")
    assert made.models == [trained.model.name] == ["classifier"]
    assert len(dr.verify_set(made.folder)) == 1
    assert prior_shape(dr.train_prior(colour_fields(), effort=0.001)) == (3, 10, 14)


def test_only_a_saved_model_can_be_sent_to_a_cluster(trained, tmp_path):
    with pytest.raises(dr.UserError, match="deleted when Python exits"):
        model_source(trained.model)
    saved = trained.save(tmp_path / "kept")
    assert (saved, stored_weights(saved.folder)) == (trained, stored_weights(trained.folder))
    assert model_source(saved.model) == str(tmp_path / "kept")
    with pytest.raises(dr.UserError, match="already exists"):
        trained.save(tmp_path / "kept")
