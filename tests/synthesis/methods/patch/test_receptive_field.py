import pytest
import torch
import torchvision
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.smooth_relu import smoothed
from duckrabbit.synthesis.methods.patch.receptive_field import PatchScorer, paste


class Odd(nn.Module):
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


class Branching(Odd):
    def forward(self, pixels):
        return super().forward(pixels if pixels.sum() > 0 else -pixels)


@pytest.mark.parametrize(
    ("build", "windowed"),
    [(lambda: torchvision.models.resnet18(num_classes=10), True), (Odd, True), (Branching, False)],
)
def test_windows_give_the_whole_images_logits_and_gradients(build, windowed):
    torch.manual_seed(0)
    model = dr.Classifier(build(), range(10), (3, 72, 81), mean=(0.4, 0.5, 0.6), std=(0.2,))
    model = model.eval().requires_grad_(False)
    scorer, images, rows = PatchScorer(model), torch.rand(3, 3, 72, 81), torch.tensor([2, 0])
    assert scorer.windowed == windowed
    score, whole = scorer.on(images), smoothed(model)
    for place in [(0, 0), (61, 70), (30, 7), (1, 69)]:
        patches = torch.rand(2, 3, 11, 11, requires_grad=True)
        logits, patched = score(patches, rows, *place), paste(images[rows], patches, *place)
        torch.testing.assert_close(logits, model(patched), atol=1e-4, rtol=1e-4)
        ours, plain = (
            torch.autograd.grad(z[:, 3].sum(), patches)[0].flatten()
            for z in (logits, whole(patched))
        )
        # A smoothed ReLU takes its width from what it is shown, which a window narrows.
        assert torch.cosine_similarity(ours, plain, 0) > (0.99999 if build is Odd else 0.97)
