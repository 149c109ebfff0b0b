import pytest
import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.smooth_relu import smoothed, smoothing


@pytest.mark.parametrize("inplace", [False, True])
def test_logits_stay_and_a_nearly_active_unit_passes_gradient(inplace):
    model = dr.Classifier(
        nn.Sequential(nn.Flatten(), nn.ReLU(inplace)), range(4), (1, 2, 2), mean=(0.5,)
    )
    pixels = torch.tensor([0, 0.48, 0.52, 1]).view(1, 1, 2, 2).requires_grad_()
    logits = smoothed(model)(pixels)
    assert logits.equal(model(pixels))
    values = pixels.detach() - 0.5
    expected = (values / (0.15 * values.std(correction=0))).sigmoid()
    torch.testing.assert_close(torch.autograd.grad(logits.sum(), pixels)[0], expected)
    assert torch.autograd.grad(model(pixels).sum(), pixels)[0].flatten().tolist() == [0, 0, 1, 1]
    with smoothing(0):
        (sharp,) = torch.autograd.grad(smoothed(model)(pixels).sum(), pixels)
    assert sharp.flatten().tolist() == [0, 0, 1, 1]


def test_a_model_that_relies_on_working_in_place_keeps_its_logits():
    class InPlace(nn.Module):
        def __init__(self):
            super().__init__()
            self.act = nn.ReLU(inplace=True)

        def forward(self, pixels):
            self.act(pixels)
            return pixels.flatten(1)

    model = dr.Classifier(InPlace(), range(16), (1, 4, 4), mean=(0.5,))
    pixels = torch.rand(2, 1, 4, 4, requires_grad=True)
    assert smoothed(model)(pixels).equal((pixels - 0.5).relu().flatten(1))


def test_a_large_maps_width_is_close_to_that_of_all_its_units_and_is_each_images_own():
    model = dr.Classifier(nn.Sequential(nn.ReLU(), nn.Flatten()), range(3 * 60 * 60), (3, 60, 60))
    values = (torch.randn(2, 3, 60, 60) * torch.tensor([1, 50]).view(2, 1, 1, 1)).requires_grad_()
    (slope,) = torch.autograd.grad(smoothed(model)(values).sum(), values)
    expected = (values / (0.15 * values.std((1, 2, 3), keepdim=True))).sigmoid()
    torch.testing.assert_close(slope, expected, atol=0.02, rtol=0)


def test_a_hook_on_a_relu_still_runs():
    model, seen = dr.Classifier(nn.Sequential(nn.Flatten(), nn.ReLU()), range(4), (1, 2, 2)), []
    model.network[1].register_forward_hook(lambda layer, *_: seen.append(type(layer).__name__))
    smoothed(model)(torch.rand(1, 1, 2, 2))
    assert seen == ["SmoothReLU"]
