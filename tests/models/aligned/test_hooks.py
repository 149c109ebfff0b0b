import pytest
import timm
import torch

import duckrabbit as dr
from duckrabbit.models.aligned.hooks import HookedModel, choose_layers


@pytest.mark.parametrize(
    ("name", "options", "widths"),
    [
        ("resnet10t", {}, [512, 256 * 16, 512 * 4]),
        ("vit_tiny_patch16_224", {"img_size": 64, "depth": 1}, [192, 192 * 16]),
    ],
)
def test_the_last_layer_and_the_last_stages_are_read_with_gradients(name, options, widths):
    network = timm.create_model(name, num_classes=3, **options).eval()
    model = dr.Classifier(network, "abc", (3, 64, 64)).eval()
    pixels = torch.rand(2, 3, 64, 64, requires_grad=True)
    logits, activations = HookedModel(model, choose_layers(model))(pixels)
    assert [each.shape[1] for each in activations] == widths
    assert torch.allclose(network.get_classifier()(activations[0]), logits)
    assert torch.autograd.grad(activations[1].square().sum(), pixels)[0].any()
