import pytest
import torch

from duckrabbit.core.progress import silent
from duckrabbit.datasets.sample import sample_digits
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training.fit.latent_prior import fit_autoencoder, fit_denoiser


def test_the_autoencoder_learns_to_tell_images_apart():
    pixels = to_pixels(sample_digits().images[::1000])
    prior = LatentPrior((1, 28, 28), width=8, depth=1)
    fit_autoencoder(prior, pixels, 300, silent)
    error = (prior.decode(prior.encode(pixels)).detach() - pixels).square().mean()
    assert error < 0.3 * pixels.var(0, correction=0).mean()


def test_the_denoiser_recovers_a_known_code():
    prior = LatentPrior((1, 4, 4), latent=2, width=32, depth=1)
    prior.code_distribution = lambda x: (
        torch.tensor([[2.0, -1.0]]).expand(len(x), 2),
        torch.full((len(x), 2), -20.0),
    )
    fit_denoiser(prior, torch.zeros(512, 1, 4, 4), 600, silent)
    estimate = prior.denoise(torch.randn(50, 2), torch.tensor([0.8])).detach()
    assert estimate.mean(0).tolist() == pytest.approx([2, -1], abs=0.15)
