import numpy as np
import pytest
import torch

from duckrabbit.synthesis.methods.objects.cielab import lab_distance, to_lab


def test_lab_has_the_standard_values_and_a_gradient_at_black():
    colours = torch.tensor([[1.0, 0, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0]])[..., None, None]
    expected = [[53.24, 80.09, 67.20], [32.30, 79.19, -107.86], [100, 0, 0], [0, 0, 0]]
    assert to_lab(colours).flatten(1).numpy() == pytest.approx(np.array(expected), abs=0.02)
    pixels, covered = torch.zeros(2, 1, 2, 2), torch.tensor([[1.0, 1], [0, 0]]).expand(2, 2, 2)
    pixels[0, 0, 0] = 1
    distance = lab_distance(pixels.requires_grad_(), torch.zeros(2, 1, 2, 2), covered)
    assert distance.tolist() == pytest.approx([100, 0], abs=0.01)
    assert torch.autograd.grad(distance.sum(), pixels)[0].isfinite().all()
