"""The small, fast prior: that of the digits, and the default of `train_prior`."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from duckrabbit.models.base.prior import Prior


class LatentPrior(Prior):
    """Diffusion over the code of a variational autoencoder (cosine schedule, v-prediction).

    Departure from Wei et al. (2025), who diffuse pixels with a transformer: a step on a short code
    costs far less. And a gradient that passes through the decoder can only move strokes. It cannot
    add the faint noise that fools one network and means nothing to a person.

    The decoder has two halves. The `expander` turns a code into feature maps of a quarter of the
    image's side, and the `painter` turns those into pixels. The sampler's `detail` offset is added
    between the two. The names of all layers are keys in the stored weights, so they cannot change.

    Args:
        shape: The images' (channels, height, width).
        latent: The length of the code.
        width: The number of units in each layer of the denoiser.
        depth: The number of residual blocks in the denoiser.
    """

    def __init__(
        self, shape: Sequence[int], latent: int = 40, width: int = 320, depth: int = 4
    ) -> None:
        super().__init__()
        channels, image_height, image_width = self.image_shape = tuple(shape)
        self.state_shape = (latent,)
        map_size = (math.ceil(image_height / 4), math.ceil(image_width / 4))
        self.detail_shape = (*map_size, 32)
        self.encoder = nn.Sequential(
            nn.Conv2d(channels, 32, 4, 2, 1), nn.SiLU(),
            nn.Conv2d(32, 32, 4, 2, 1), nn.SiLU(),
            nn.Flatten(),
            nn.Linear(32 * math.prod(map_size), 256), nn.SiLU(),
            nn.Linear(256, 2 * latent),
        )  # fmt: skip
        self.expander = nn.Sequential(
            nn.Linear(latent, 256), nn.SiLU(),
            nn.Linear(256, 256), nn.SiLU(),
            nn.Linear(256, 32 * math.prod(map_size)), nn.SiLU(),
            nn.Unflatten(1, (*map_size, 32)),
        )  # fmt: skip
        self.painter = nn.Sequential(
            nn.Conv2d(32, 64, 3, padding=1), nn.SiLU(),
            nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.SiLU(),
            nn.Conv2d(32, 16, 3, padding=1), nn.SiLU(),
            nn.Conv2d(16, 4 * channels, 3, padding=1),
            nn.PixelShuffle(2),
        )  # fmt: skip
        self.denoiser = _Denoiser(latent, width, depth)

    def encode(self, pixels: Tensor) -> Tensor:
        return self.code_distribution(pixels)[0]

    def code_distribution(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log variance of each image's code, both (n, latent)."""
        # The encoder halves the image twice, so each side is padded to a multiple of 4.
        bottom, right = (-side % 4 for side in pixels.shape[2:])
        if bottom or right:
            pixels = nn.functional.pad(pixels, (0, right, 0, bottom), "replicate")
        mean, log_variance = self.encoder(pixels).float().chunk(2, dim=1)
        return mean, log_variance

    def pixel_logits(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        """Decode without the final sigmoid, since the training loss takes logits."""
        # The permutation leaves the maps channels-last, the layout that CPUs convolve fastest.
        logits: Tensor = self.painter((self.expander(state) + detail).permute(0, 3, 1, 2))
        height, width = self.image_shape[1:]
        return logits[..., :height, :width].float()

    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        return self.pixel_logits(state, detail).sigmoid()

    def alpha_bar(self, time: Tensor) -> Tensor:
        return torch.cos(time * math.pi / 2) ** 2

    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        alpha_bar = self.alpha_bar(time)[:, None]
        velocity: Tensor = self.denoiser(state, time)
        return alpha_bar.sqrt() * state - (1 - alpha_bar).sqrt() * velocity


class _Denoiser(nn.Module):
    """A residual MLP that predicts the velocity √ᾱ·noise - √(1 - ᾱ)·clean."""

    _FREQUENCIES = 16

    def __init__(self, latent: int, width: int, depth: int) -> None:
        super().__init__()
        # The time embedding: from sines and cosines of the time to one shift for each block.
        self.clock = nn.Sequential(
            nn.Linear(2 * self._FREQUENCIES, 64), nn.SiLU(), nn.Linear(64, depth * width)
        )
        self.entry = nn.Linear(latent, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)
            )
            for _ in range(depth)
        )
        self.exit = nn.Linear(width, latent)

    def forward(self, state: Tensor, time: Tensor) -> Tensor:
        phase = time[:, None] * torch.logspace(0, 2, self._FREQUENCIES, device=time.device)
        shifts = self.clock(torch.cat([phase.sin(), phase.cos()], 1)).chunk(len(self.blocks), 1)
        hidden = self.entry(state)
        for block, shift in zip(self.blocks, shifts, strict=True):
            hidden = hidden + block(hidden + shift)
        velocity: Tensor = self.exit(hidden)
        return velocity.float()
