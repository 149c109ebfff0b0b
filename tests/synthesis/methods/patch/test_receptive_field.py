from types import SimpleNamespace

import pytest
import torch
import torchvision
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.precision import search_model
from duckrabbit.synthesis.methods.patch.placement import paste
from duckrabbit.synthesis.methods.patch.receptive_field import PatchScorer


class Irregular(nn.Module):
    """Uneven kernels, dilation, groups, a branch, and a gate that looks at the whole image."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 4, (5, 2), (2, 3), (1, 0))
        self.wide = nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2)
        self.act, self.pool, self.last = nn.GELU(), nn.MaxPool2d(3, 2, 1), nn.Conv2d(4, 10, 3)

    def forward(self, pixels):
        values = self.first(pixels)
        values = self.pool(2 * self.act(self.wide(values)) - values)
        return 50 * self.last(values * values.mean((2, 3), keepdim=True).sigmoid()).mean((2, 3))


class Branching(Irregular):
    """Its path depends on the image, so it cannot be traced."""

    def forward(self, pixels):
        return super().forward(pixels if pixels.sum() > 0 else -pixels)


def scorer_of(network, precision="full"):
    model = dr.Classifier(network, range(10), (3, 72, 81), mean=(0.4, 0.5, 0.6), std=(0.2,)).eval()
    settings = SimpleNamespace(precision=precision)
    job = SimpleNamespace(settings=settings, device=torch.device("cpu"), shape=model.shape)
    return PatchScorer(search_model(model, job, smooth=True))


@pytest.mark.parametrize(
    ("build", "windowed"),
    [
        (lambda: torchvision.models.resnet18(num_classes=10), True),
        (Irregular, True),
        (Branching, False),
    ],
)
def test_windows_give_the_whole_images_logits_and_gradients(build, windowed, caplog):
    scorer, images, rows = scorer_of(build()), torch.rand(3, 3, 72, 81), torch.tensor([2, 0])
    assert scorer.uses_windows == windowed
    assert ("windows with the model unnamed (TraceError" in caplog.text) != windowed
    score, model, whole = scorer.for_images(images), scorer.model.original, scorer.model.copy
    for place in [(0, 0), (61, 70), (30, 7), (1, 69)]:
        patches = torch.rand(2, 3, 11, 11, requires_grad=True)
        logits, patched = score(patches, rows, *place), paste(images[rows], patches, *place)
        torch.testing.assert_close(logits, model(patched), atol=1e-4, rtol=1e-4)
        ours, plain = (
            torch.autograd.grad(z[:, 3].sum(), patches)[0].flatten()
            for z in (logits, whole(patched))
        )
        # A smoothed ReLU takes its width from its input, which here is only a window.
        assert torch.cosine_similarity(ours, plain, 0) > (0.99999 if build is Irregular else 0.97)


def test_windows_work_in_bfloat16():
    scorer, images = scorer_of(Irregular(), "bfloat16"), torch.rand(2, 3, 72, 81)
    assert (scorer.uses_windows, scorer.model.in_bfloat16) == (True, True)
    patches = torch.rand(2, 3, 11, 11, requires_grad=True)
    logits = scorer.for_images(images)(patches, torch.arange(2), 30, 7)
    exact = scorer.model.original(paste(images, patches, 30, 7))
    torch.testing.assert_close(logits, exact, atol=0.02 * exact.abs().max().item(), rtol=0)
    ours, plain = (torch.autograd.grad(z[:, 3].sum(), patches)[0] for z in (logits, exact))
    assert torch.cosine_similarity(ours.flatten(), plain.flatten(), 0) > 0.95


def test_a_network_without_convolutions_is_run_whole_with_no_note(caplog):
    scorer = scorer_of(nn.Sequential(nn.Flatten(), nn.Linear(3 * 72 * 81, 10)))
    assert (scorer.uses_windows, caplog.text) == (False, "")
