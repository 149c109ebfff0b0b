import threading

import pytest
import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.model_copy import changed_copy, with_channels_last


class Small(nn.Module):
    def __init__(self, flatten=torch.Tensor.reshape):
        super().__init__()
        self.conv, self.head, self.flatten = nn.Conv2d(3, 4, 9, 8), nn.Linear(256, 5), flatten

    def forward(self, pixels):
        return self.head(self.flatten(self.conv(pixels), len(pixels), -1))


def classifier(network):
    return dr.Classifier(network, range(5), (3, 72, 72), name="mine").eval()


def test_the_copy_is_frozen_and_channels_last_and_the_model_is_unchanged():
    model, pixels = classifier(Small()), torch.rand(2, 3, 72, 72)
    copy = with_channels_last(model)
    assert copy.network.conv.weight.is_contiguous(memory_format=torch.channels_last)
    assert not any(weight.requires_grad for weight in copy.parameters())
    assert all(weight.requires_grad and weight.is_contiguous() for weight in model.parameters())
    torch.testing.assert_close(copy(pixels), model(pixels))
    assert with_channels_last(copy) is copy


def test_a_model_that_needs_the_usual_layout_keeps_it_with_a_note(caplog):
    model = classifier(Small(torch.Tensor.view))
    assert with_channels_last(model) is model
    assert "channels-last layout with the model mine (RuntimeError: view" in caplog.text


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        (lambda logits: logits + 0.01, "other logits"),
        (lambda logits: logits * torch.nan, "other logits"),
        (lambda logits: logits.detach() + 0 * logits, "no usable gradient"),
    ],
)
def test_a_copy_that_answers_differently_is_not_used(hook, reason, caplog):
    def change(copy):
        copy.register_forward_hook(lambda _model, _inputs, logits: hook(logits))

    model = classifier(Small())
    assert changed_copy(model, change, "a change", tolerance=1e-3) is model
    assert reason in caplog.text


def test_a_model_that_cannot_be_copied_is_used_itself(caplog):
    model = classifier(Small())
    model.network.lock = threading.Lock()
    assert with_channels_last(model) is model
    assert "TypeError" in caplog.text


def test_a_lack_of_memory_is_not_blamed_on_the_model():
    with pytest.raises(RuntimeError, match="memory"):
        changed_copy(classifier(Small()), lambda _: torch.empty(2**58, dtype=torch.uint8), "this")
