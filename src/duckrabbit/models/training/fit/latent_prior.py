"""Train a `LatentPrior`: first its autoencoder, and then the diffusion over its codes.

In both steps, `images` is (n, channels, height, width), as uint8 or in [0, 1]. Random numbers are
drawn on the CPU, whose generator the checkpoints save.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.core.progress import Progress
from duckrabbit.models.base.device import mixed_precision
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training.optim import (
    ShuffledBatches,
    WarmupCosineAdamW,
    device_of,
    pixels_on,
)

AUTOENCODER_BATCH_SIZE, DENOISER_BATCH_SIZE = 96, 512
# The weights of two terms in the autoencoder's loss, relative to the reconstruction error.
_KL_WEIGHT, _ADVERSARIAL_WEIGHT = 0.15, 30.0


def fit_autoencoder(
    prior: LatentPrior,
    images: Tensor,
    epochs: float,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit a variational autoencoder whose decoder must also fool a discriminator of small patches.

    The discriminator also judges images decoded from codes *between* those of two real images.
    Guidance leads to such codes, and a plain autoencoder paints faint grey strokes for them. The
    discriminator sees only 10×10 pixels at a time, so it asks for crisp strokes and cannot prefer
    any class.
    """
    device = device_of(prior)
    discriminator = _patch_discriminator(images.shape[1]).to(device)
    autoencoder = nn.ModuleList([prior.encoder, prior.expander, prior.painter])
    for network in (autoencoder, discriminator):
        network.to(memory_format=torch.channels_last)
    task = "prior: autoencoder"
    batches = ShuffledBatches(len(images), AUTOENCODER_BATCH_SIZE, epochs, task, progress)
    steps = len(batches)
    optimiser = WarmupCosineAdamW(autoencoder.parameters(), steps, 1.5e-3, betas=(0.7, 0.99))
    opponent = WarmupCosineAdamW(discriminator.parameters(), steps, 1.5e-3, betas=(0.5, 0.99))
    for rows in batches.checkpointed(checkpoints, autoencoder, discriminator, optimiser, opponent):
        real, n_between = pixels_on(device, images[rows]), max(1, len(rows) // 3)
        with mixed_precision(device):
            mean, log_variance = prior.code_distribution(real)
            code = _sample_code(mean, log_variance)
            between = _code_between(code[:n_between].detach(), code[-n_between:].detach())
            logits = prior.pixel_logits(torch.cat([code, between]))
            # The images decoded from interpolated codes, and as many reconstructions.
            fake = logits[-2 * n_between :].sigmoid()
            adversarial_loss = functional.softplus(-discriminator(fake).float()).mean()
        reconstruction_loss = functional.binary_cross_entropy_with_logits(
            logits[:-n_between], real, reduction="sum"
        )
        kl_divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        vae_loss = (reconstruction_loss + _KL_WEIGHT * kl_divergence) / len(rows)
        # The discriminator knows nothing at first, so its weight rises over the first 10% of steps.
        ramp = min(1.0, 10 * optimiser.steps_done / steps)
        optimiser.step(vae_loss + ramp * _ADVERSARIAL_WEIGHT * adversarial_loss)

        with mixed_precision(device):
            scores = discriminator(torch.cat([real[: len(fake)], fake.detach()])).float()
        on_real, on_fake = scores[: -len(fake)], scores[-len(fake) :]
        opponent.step(functional.softplus(-on_real).mean() + functional.softplus(on_fake).mean())


def fit_denoiser(
    prior: LatentPrior,
    images: Tensor,
    epochs: float,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit the denoiser to the images' codes by v-prediction (Salimans & Ho 2022).

    Each step samples the codes anew from their distributions, so that none is learnt by heart.
    """
    device = device_of(prior)
    with torch.no_grad():
        parts = [prior.code_distribution(pixels_on(device, part)) for part in images.split(1000)]
    mean, log_variance = map(torch.cat, zip(*parts, strict=True))
    batches = ShuffledBatches(len(images), DENOISER_BATCH_SIZE, epochs, "prior: denoiser", progress)
    optimiser = WarmupCosineAdamW(prior.denoiser.parameters(), len(batches), 2e-3)
    for rows in batches.checkpointed(checkpoints, prior.denoiser, optimiser):
        clean = _sample_code(mean[rows], log_variance[rows])
        noise, time = torch.randn(clean.shape).to(device), torch.rand(len(rows)).to(device)
        alpha_bar = prior.alpha_bar(time)[:, None]
        signal_scale, noise_scale = alpha_bar.sqrt(), (1 - alpha_bar).sqrt()
        with mixed_precision(device):
            predicted = prior.denoiser(signal_scale * clean + noise_scale * noise, time)
        velocity = signal_scale * noise - noise_scale * clean
        optimiser.step(functional.mse_loss(predicted, velocity))


def _sample_code(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn(mean.shape).to(mean.device)


def _code_between(first: Tensor, second: Tensor) -> Tensor:
    """Interpolate along an arc. On a straight line, the codes would be shorter than real ones."""
    angle = torch.rand(len(first), 1).to(first.device) * torch.pi / 2
    return angle.cos() * first + angle.sin() * second


def _patch_discriminator(channels: int) -> nn.Module:
    """Build a network that gives each patch of 10×10 pixels a logit for being real."""
    return nn.Sequential(
        nn.Conv2d(channels, 32, 4, 2, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(32, 48, 4, 2, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(48, 48, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(48, 1, 1),
    )  # fmt: skip
