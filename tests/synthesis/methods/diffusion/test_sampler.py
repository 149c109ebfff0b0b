"""The sampler against a prior whose answers are known exactly."""

import math

import pytest
import torch

from duckrabbit.models.base.prior import Prior
from duckrabbit.synthesis.methods.diffusion.sampler import (
    guidance,
    guided_sample,
    posterior,
    renoise,
)
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings


class Gaussian(Prior):
    """Independent pixels with mean 0.3 and SD 0.5, denoised exactly."""

    state_shape = image_shape = (1, 2, 2)

    def alpha_bar(self, time):
        return torch.cos(time * math.pi / 2) ** 2

    def denoise(self, state, time):
        signal = self.alpha_bar(time)
        gain = signal.sqrt() * 0.25 / (signal * 0.25 + 1 - signal)
        return 0.3 + gain * (state - signal.sqrt() * 0.3)

    def encode(self, pixels):
        return pixels

    def decode(self, state, detail):
        return state


def first_pixel_to_two(pixels, _rows):
    error = pixels[:, 0, 0, 0] - 2
    return error**2, 1 - 10 * error.abs()


def sample(seeds, objective=first_pixel_to_two, finish_below=0, **settings):
    settings = DiffusionSettings(finish_below=finish_below, **settings)
    return guided_sample(Gaussian(), objective, seeds, settings).flatten(1)


@pytest.mark.parametrize("options", [{"repeats": 1}, {"repeats": 3}, {"eta": 0.5}])
def test_without_guidance_it_samples_the_prior(options):
    pixels = sample(range(400), steps=150, strength=0, **options)
    assert (float(pixels.mean()), float(pixels.std())) == pytest.approx((0.3, 0.5), abs=0.05)


def test_guidance_moves_only_what_the_loss_asks_for():
    plain, guided = (sample(range(50), steps=40, strength=strength) for strength in (0.0, 1.0))
    assert guided[:, 0].tolist() == pytest.approx([2] * 50, abs=0.1)
    assert torch.equal(guided[:, 1:], plain[:, 1:])


def test_an_image_depends_on_its_own_seed_alone():
    together, alone = (
        sample(seeds, finish_below=0.5, steps=20, repeats=2) for seeds in ([7, 8, 9], [8])
    )
    assert torch.allclose(together[1], alone[0])


def test_an_image_that_is_good_enough_is_kept_and_leaves_the_batch():
    sizes = []

    def counting(pixels, rows):
        sizes.append(len(rows))
        return first_pixel_to_two(pixels, rows)

    pixels = sample(range(50), counting, finish_below=0.5, steps=40, repeats=2, strength=1)
    assert pixels[:, 0].tolist() == pytest.approx([2] * 50, abs=0.05)
    assert sizes[0] == 50
    assert sum(sizes) < 0.7 * 50 * 80


def test_the_step_has_the_papers_length_and_a_zero_gradient_gives_none():
    gradient = torch.tensor([[3e-9, 4e-9, 0, 0], [0, 0, 0, 0], [math.nan] * 4])
    step = guidance(gradient, sigma=0.5, strength=0.1)
    assert step[0].tolist() == pytest.approx([0.06, 0.08, 0, 0])
    assert not step[1:].any()


def test_a_damped_step_does_not_overshoot():
    step = guidance(torch.tensor([[3.0, 4], [3, 4], [0, 0]]), 1, 10, torch.tensor([1, 1e3, 0]))
    assert step.norm(dim=1).tolist() == pytest.approx([0.2, 10 * math.sqrt(2), 0])


def test_settling_brings_a_finished_image_onto_its_target():
    def errors(settle):
        pixels = sample(range(50), steps=12, strength=2, damped=True, settle=settle)
        return (pixels[:, 0] - 2).abs()

    assert errors(5).max() < 0.05 < errors(0).max()


def test_without_fresh_noise_a_step_is_that_of_ddim():
    state, clean = torch.tensor(0.9), torch.tensor(0.5)
    old_noise = (0.9 - 0.6 * 0.5) / 0.8
    assert posterior(state, clean, 0.36, 0.64, 0)[0] == pytest.approx(0.8 * 0.5 + 0.6 * old_noise)


def test_renoising_keeps_the_variance():
    state, noise = torch.randn(2, 100_000, generator=torch.Generator().manual_seed(0))
    assert float(renoise(state, 0.3, noise).var()) == pytest.approx(1, abs=0.02)
