import pytest
import torch
import torchvision
from torch import nn

import duckrabbit as dr
from duckrabbit.datasets.sample import typical_digits
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.models.base.ensemble import as_ensemble
from duckrabbit.models.io.folder import weights_hash
from duckrabbit.synthesis.gradients.chain import Chain
from duckrabbit.synthesis.gradients.packed import PackedConv
from duckrabbit.synthesis.gradients.rewrite import optimised_for_input_gradients


def assert_same(ours, theirs, values):
    """Compare the outputs, and the gradients of one random mixture of them."""
    results = []
    for network in (ours, theirs):
        outputs = network(values := values.detach().requires_grad_())
        mix = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(0))
        results.append((outputs, torch.autograd.grad(outputs, values, mix)[0]))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def count(model, kind):
    return sum(type(part) is kind for part in model.modules())


@pytest.mark.parametrize("inputs", [3, 9])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [(3, 1, 1), (7, 2, 3), (1, 2, 0), (3, 2, 1), (4, 4, 0), ((5, 2), (2, 3), (1, 0)), (2, 1, 1)],
)
def test_a_packed_convolution_is_torchs(inputs, kernel, stride, padding):
    torch.manual_seed(0)
    layer = nn.Conv2d(inputs, 5, kernel, stride, padding, bias=inputs == 3)
    for size in ((16, 16), (13, 18)):
        assert_same(PackedConv(layer), layer, torch.randn(2, inputs, *size))


@pytest.mark.parametrize(("kernel", "padding"), [(5, 2), (3, 0), ((2, 3), (1, 0))])
def test_a_chain_is_its_network(kernel, padding):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 5, kernel, 1, padding, bias=kernel == 5), nn.MaxPool2d(2), nn.Flatten()]
    width = nn.Sequential(*layers)(torch.zeros(1, 3, 9, 14)).shape[1]
    network = nn.Sequential(*layers, nn.ReLU(), nn.Linear(width, 4, bias=kernel == 5))
    model = dr.Classifier(network, range(4), (3, 9, 14), mean=(0.4, 0.5, 0.6), std=(0.2,))
    assert isinstance(optimised_for_input_gradients(model).network, Chain)
    for size in (1, 4):
        assert_same(optimised_for_input_gradients(model), model, torch.rand(size, *model.shape))


def test_lenet_keeps_its_gradient_where_a_blank_background_ties_the_poolings():
    model = dr.load_model("digits/lenet")
    copy = optimised_for_input_gradients(model)
    assert (count(copy, Chain), count(model, Chain)) == (1, 0)
    assert_same(copy, model, torch.cat([to_pixels(d) for d in typical_digits(1).values()]))


def test_each_member_of_an_ensemble_is_rewritten_and_the_original_is_untouched():
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=4)
    network(torch.rand(2, 3, 65, 65))  # so that its batch normalisation has something to undo
    member = dr.Classifier(network, range(4), (3, 65, 65), mean=(0.4,), std=(0.2,)).eval()
    linear = nn.Sequential(nn.Conv2d(3, 4, 5, 5), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model = as_ensemble([member, dr.Classifier(linear, range(4), (3, 65, 65))])
    before, copy = weights_hash(model), optimised_for_input_gradients(model)
    assert (count(copy, PackedConv), count(copy, nn.BatchNorm2d)) == (21, 0)
    assert_same(copy, model, torch.rand(2, 3, 65, 65))
    assert weights_hash(model) == before
    assert all(weight.requires_grad for weight in model.parameters())


def test_a_rewrite_that_changes_the_logits_is_not_used():
    layer = nn.Conv2d(1, 2, 3)
    layer.register_forward_hook(lambda _layer, _inputs, outputs: outputs + 1)
    model = dr.Classifier(nn.Sequential(layer, nn.MaxPool2d(2), nn.Flatten()), range(2), (1, 4, 4))
    assert optimised_for_input_gradients(model) is model
