"""One network that imitates each member of a large ensemble, at a fraction of their cost."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

# Logits span some ten times the range in which a fresh linear layer's outputs lie.
_GAIN = 8.0


class DistilledEnsemble(nn.Module):
    """Like a `Vote`, it returns the log of its members' mean probability."""

    def __init__(self, shape: Sequence[int], classes: int, members: int, width: int = 448) -> None:
        super().__init__()
        self.members = members
        self.strokes = nn.Sequential(
            nn.PixelUnshuffle(2),
            nn.Conv2d(4 * shape[0], 32, 3, padding=1), nn.SiLU(),
            nn.Conv2d(32, 48, 3, 2, 1), nn.SiLU(),
            nn.Conv2d(48, 64, 3, 2, 1), nn.SiLU(),
        )  # fmt: skip
        inputs = self._read(torch.zeros(1, *shape)).shape[1]
        self.entry = nn.Sequential(nn.Linear(inputs, width), nn.SiLU())
        self.block = nn.Sequential(nn.Linear(width, width), nn.SiLU())
        self.common = nn.Linear(width, classes)
        self.own = nn.Linear(width, members * classes)

    def votes(self, pixels: Tensor) -> Tensor:
        """Return each member's logits, (n, members, classes)."""
        hidden = self.entry(self._read(pixels))
        hidden = hidden + self.block(hidden)
        own: Tensor = self.own(hidden).unflatten(1, (self.members, -1))
        common: Tensor = self.common(hidden)
        return own + _GAIN * common[:, None]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.votes(pixels).log_softmax(2).logsumexp(1) - math.log(self.members)

    def _read(self, pixels: Tensor) -> Tensor:
        # Members that are not convolutional are easiest to imitate from the pixels themselves.
        maps = self.strokes[1:](
            self.strokes[0](pixels).contiguous(memory_format=torch.channels_last)
        )
        return torch.cat([maps.permute(0, 2, 3, 1).flatten(1), pixels.flatten(1)], 1)
