"""Two models may share all their weights and still answer differently."""

import numpy as np
import pytest
from torch import nn

import duckrabbit as dr


class Blurred(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.network = dr.load_model("digits/mlp")
        self.blur = nn.AvgPool2d(width, 1, width // 2)
        self.eval()

    def forward(self, pixels):
        return self.network(self.blur(pixels))


def test_both_score_a_set_which_verifies_in_either_order(two_of_each):
    sharp, blurred = Blurred(1), Blurred(7)
    images = np.concatenate(list(two_of_each.values()))
    stimuli = dr.score_set(dr.import_images(images, models=sharp), blurred)
    assert not np.allclose(*map(stimuli.scores, stimuli.models), atol=0.01)
    for models in ([sharp, blurred], [blurred, sharp]):
        assert len(dr.verify_set(stimuli, models=models)) == 20
    with pytest.raises(dr.UserError, match="is not new"):
        dr.score_set(stimuli, Blurred(7))


def test_one_does_not_take_up_the_others_run(tmp_path):
    options = {"targets": 3, "resume": tmp_path / "work", "settings": {"threshold": 0}}
    dr.synthesize("noise", models=Blurred(1), **options)
    dr.synthesize("noise", models=Blurred(1), **options)
    with pytest.raises(dr.UserError, match="differs in: outputs"):
        dr.synthesize("noise", models=Blurred(7), **options)
