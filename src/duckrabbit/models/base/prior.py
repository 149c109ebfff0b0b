"""Diffusion priors: what keeps a guided image natural."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

Denoiser = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From noisy states, the time, and which rows of the batch they are, to clean estimates."""


class Prior(nn.Module, ABC):
    """What the sampler needs of a diffusion model.

    The *state* is whatever is diffused: pixels, or a latent code. Time runs from 0 (clean) to 1
    (pure noise), and a noisy state is √ᾱ·clean + √(1 - ᾱ)·noise.

    A prior may also take a *detail*: an offset inside its decoder, zero for an ordinary sample,
    that lets guidance retouch an image in ways that the state cannot express.

    A sample starts from pure noise at `first_time`.
    """

    state_shape: tuple[int, ...]
    detail_shape: tuple[int, ...] = (0,)
    image_shape: tuple[int, ...]
    name: str = "prior"
    source: str | None = None
    first_time: float = 0.7
    takes_prompt: bool = False

    @abstractmethod
    def alpha_bar(self, time: Tensor) -> Tensor:
        """Return ᾱ, the share of the variance that is signal, for each time."""

    @abstractmethod
    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        """Estimate the clean states (n, *state_shape) from noisy ones at `time` (n,) or (1,)."""

    def prompted(self, prompts: Sequence[str], weight: float) -> Denoiser:
        """Return `denoise` for a batch with one prompt a row, if this prior `takes_prompt`."""
        return lambda state, time, rows: self.denoise(state, time)

    @abstractmethod
    def encode(self, pixels: Tensor) -> Tensor:
        """Turn pixels in [0, 1] into clean states."""

    @abstractmethod
    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        """Turn clean states into pixels in [0, 1], (n, *image_shape), differentiably."""


class LatentPrior(Prior):
    """Diffusion over the code of a small autoencoder, with a cosine schedule and v-prediction.

    BAM diffuses pixels with a transformer. A short code costs far less a step, and a gradient
    that passes through the decoder can only move strokes: it cannot add the faint static that
    fools one network and means nothing to a person.
    """

    def __init__(
        self, shape: Sequence[int], latent: int = 40, width: int = 320, depth: int = 4
    ) -> None:
        super().__init__()
        channels, rows, columns = self.image_shape = tuple(shape)
        self.state_shape = (latent,)
        coarse = (math.ceil(rows / 4), math.ceil(columns / 4))
        self.detail_shape = (*coarse, 32)
        self.encoder = nn.Sequential(
            nn.Conv2d(channels, 32, 4, 2, 1), nn.SiLU(),
            nn.Conv2d(32, 32, 4, 2, 1), nn.SiLU(),
            nn.Flatten(),
            nn.Linear(32 * math.prod(coarse), 256), nn.SiLU(),
            nn.Linear(256, 2 * latent),
        )  # fmt: skip
        self.expander = nn.Sequential(
            nn.Linear(latent, 256), nn.SiLU(),
            nn.Linear(256, 256), nn.SiLU(),
            nn.Linear(256, 32 * math.prod(coarse)), nn.SiLU(),
            nn.Unflatten(1, (*coarse, 32)),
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
        """Return the mean and the log variance of each image's code."""
        if any(short := [-side % 4 for side in pixels.shape[2:]]):
            pixels = nn.functional.pad(pixels, (0, short[1], 0, short[0]), "replicate")
        mean, log_variance = self.encoder(pixels).float().chunk(2, dim=1)
        return mean, log_variance

    def pixel_logits(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        """Decode up to the final sigmoid."""
        # The permutation leaves the maps channels-last, the layout that CPUs convolve fastest.
        logits: Tensor = self.painter((self.expander(state) + detail).permute(0, 3, 1, 2))
        rows, columns = self.image_shape[1:]
        return logits[..., :rows, :columns].float()

    def decode(self, state: Tensor, detail: Tensor | float = 0.0) -> Tensor:
        return self.pixel_logits(state, detail).sigmoid()

    def alpha_bar(self, time: Tensor) -> Tensor:
        return torch.cos(time * math.pi / 2) ** 2

    def denoise(self, state: Tensor, time: Tensor) -> Tensor:
        signal = self.alpha_bar(time)[:, None]
        velocity: Tensor = self.denoiser(state, time)
        return signal.sqrt() * state - (1 - signal).sqrt() * velocity


class _Denoiser(nn.Module):
    """A residual MLP that predicts the velocity √ᾱ·noise - √(1 - ᾱ)·clean."""

    _FREQUENCIES = 16

    def __init__(self, latent: int, width: int, depth: int) -> None:
        super().__init__()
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
