import numpy as np
import pytest
from helpers import content

import duckrabbit as dr


def test_a_temporary_set_is_saved_whole_and_says_which_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = dr.import_images([np.eye(9)])
    saved = made.save("kept")
    assert content(saved.folder) == content(made.folder)
    assert repr(made) == "<StimulusSet of 1 stimulus from 'import', temporary>"
    assert repr(saved) == "<StimulusSet of 1 stimulus from 'import', in kept>"
    with pytest.raises(dr.UserError, match="kept already exists"):
        made.save("kept")
    with pytest.raises(dr.UserError, match=r"'mlp' in a temporary set\. Add some"):
        made.scores("mlp")


def test_images_are_not_a_set():
    with pytest.raises(dr.UserError, match=r"not ndarray.*import_images"):
        dr.open_set(np.zeros((2, 9, 9)))
