import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.smooth_relu import smoothed


def test_logits_stay_and_a_nearly_active_unit_passes_gradient():
    model = dr.Classifier(nn.Sequential(nn.Flatten(), nn.ReLU()), range(4), (1, 2, 2), mean=(0.5,))
    pixels = torch.tensor([0, 0.48, 0.52, 1]).view(1, 1, 2, 2).requires_grad_()
    logits = smoothed(model)(pixels)
    assert logits.equal(model(pixels))
    values = pixels.detach() - 0.5
    expected = (values / (0.15 * values.std(correction=0))).sigmoid()
    torch.testing.assert_close(torch.autograd.grad(logits.sum(), pixels)[0], expected)
    assert torch.autograd.grad(model(pixels).sum(), pixels)[0].flatten().tolist() == [0, 0, 1, 1]


def test_a_model_that_counts_on_working_in_place_is_left_alone():
    class InPlace(nn.Module):
        def __init__(self):
            super().__init__()
            self.act = nn.ReLU(inplace=True)

        def forward(self, pixels):
            self.act(pixels)
            return pixels.flatten(1)

    model = dr.Classifier(InPlace(), range(16), (1, 4, 4), mean=(0.5,))
    assert smoothed(model) is model
