"""Train a latent prior: first the autoencoder, then diffusion over its codes."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.core.progress import Progress
from duckrabbit.models.base.device import mixed_precision
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training.optim import Batches, Descent, device_of, fetch

KL_WEIGHT = 0.15
CRITIC_WEIGHT = 30.0


def fit_autoencoder(
    prior: LatentPrior,
    pixels: Tensor,
    epochs: float,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit a variational autoencoder whose decoder also has to satisfy a critic of small patches.

    The critic judges codes from *between* two images too. That is where guidance goes, and a
    plain autoencoder paints grey ghost strokes there. It sees 10 pixels at a time, so it asks
    for crisp ink and has no opinion on which class the ink spells.
    """
    device = device_of(prior)
    critic = _patch_critic(pixels.shape[1]).to(device)
    parts = nn.ModuleList([prior.encoder, prior.expander, prior.painter])
    for network in (parts, critic):
        network.to(memory_format=torch.channels_last)
    batches = Batches(len(pixels), 96, epochs, "prior: autoencoder", progress)
    autoencoder = Descent(parts.parameters(), len(batches), 1.5e-3, betas=(0.7, 0.99))
    adversary = Descent(critic.parameters(), len(batches), 1.5e-3, betas=(0.5, 0.99))
    for rows in batches.saved_in(checkpoints, parts, critic, autoencoder, adversary):
        real, some = fetch(pixels[rows], device), max(1, len(rows) // 3)
        with mixed_precision(device):
            mean, log_variance = prior.code_distribution(real)
            code = _sample(mean, log_variance)
            between = _between(code[:some].detach(), code[-some:].detach())
            logits = prior.pixel_logits(torch.cat([code, between]))
            fake = logits[-2 * some :].sigmoid()
            fooling = functional.softplus(-critic(fake).float()).mean()
        error = functional.binary_cross_entropy_with_logits(logits[:-some], real, reduction="sum")
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        ramp = min(1.0, 10 * autoencoder.taken / len(batches))
        autoencoder.step(
            (error + KL_WEIGHT * divergence) / len(rows) + ramp * CRITIC_WEIGHT * fooling
        )
        with mixed_precision(device):
            verdicts = critic(torch.cat([real[: len(fake)], fake.detach()])).float()
        on_real, on_fake = verdicts[: -len(fake)], verdicts[-len(fake) :]
        adversary.step(functional.softplus(-on_real).mean() + functional.softplus(on_fake).mean())


def fit_denoiser(
    prior: LatentPrior,
    pixels: Tensor,
    epochs: float,
    progress: Progress,
    checkpoints: Path | None = None,
) -> None:
    """Fit v-prediction to the codes, drawn afresh each time so that none is learnt by heart."""
    device = device_of(prior)
    with torch.no_grad():
        codes = [prior.code_distribution(fetch(part, device)) for part in pixels.split(1000)]
    mean, log_variance = map(torch.cat, zip(*codes, strict=True))
    batches = Batches(len(pixels), 512, epochs, "prior: denoiser", progress)
    descent = Descent(prior.denoiser.parameters(), len(batches), 2e-3)
    for rows in batches.saved_in(checkpoints, prior.denoiser, descent):
        clean = _sample(mean[rows], log_variance[rows])
        noise, time = torch.randn(clean.shape).to(device), torch.rand(len(rows)).to(device)
        signal = prior.alpha_bar(time)[:, None]
        keep, add = signal.sqrt(), (1 - signal).sqrt()
        with mixed_precision(device):
            velocity = prior.denoiser(keep * clean + add * noise, time)
        descent.step(functional.mse_loss(velocity, keep * noise - add * clean))


def _sample(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn(mean.shape).to(mean.device)


def _between(first: Tensor, second: Tensor) -> Tensor:
    # An arc, not a chord: the midpoint of two Gaussian codes would be too short to be typical.
    angle = torch.rand(len(first), 1).to(first.device) * torch.pi / 2
    return angle.cos() * first + angle.sin() * second


def _patch_critic(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 32, 4, 2, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(32, 48, 4, 2, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(48, 48, 1), nn.LeakyReLU(0.2),
        nn.Conv2d(48, 1, 1),
    )  # fmt: skip
