"""Guided diffusion with re-noising (Wei et al. 2025)."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from duckrabbit.models.base.prior import Prior
from duckrabbit.synthesis.methods.diffusion.prior_defaults import for_prior
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

Objective = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From pixels, (n, channels, height, width), and which rows of the batch they are, (n,), to each
image's loss and merit. The loss is 0 at best. Merit is 0 where an image just passes the filters,
and at most 1."""

# Noise times: where a sample with a reference starts, retouching begins, and jitter ends.
REFERENCE_TIME, RETOUCH_BELOW, JITTER_ABOVE = 0.5, 0.5, 0.15
# Merits: at which an image leaves the batch, has settled, and below which it is retouched in full.
GOOD_ENOUGH, SETTLED, FAR_OFF = 0.9, 0.5, -1.1
# Damped steps, in units of loss/‖g‖. 1 would bring a straight loss to 0, and 2 a parabola.
REACH, SETTLING_REACH = 2.5, 1.5


@torch.no_grad()
def guided_sample(
    prior: Prior,
    objective: Objective,
    seeds: Sequence[int],
    settings: DiffusionSettings,
    references: Tensor | None = None,
    prompts: Sequence[str] | None = None,
) -> Tensor:
    """Draw one image for each seed from `prior`, steered down the objective's loss.

    Each step is taken `repeats` times, with re-noising in between. An image's noise comes from
    its own seed, whatever shares its batch. With `references`, each image starts from its own,
    partly noised, and a pixel MSE holds it near.

    Departure from the paper: below the time `finish_below`, the clean estimate of highest merit
    is what an image returns, and one that is good enough leaves the batch. Steps of a fixed
    length jump back and forth across a boundary, so the last is seldom the best.
    """
    settings = for_prior(settings, prior)
    steps, strength, eta = settings.steps or 1, settings.strength or 0.0, settings.eta or 0.0
    denoise = prior.prompted(prompts or [""] * len(seeds), settings.prompt_weight)
    shifts = np.random.default_rng(0)  # The same for every image, whatever shares its batch.
    generators = [np.random.default_rng(seed) for seed in seeds]
    rows = torch.arange(len(seeds))
    best, best_merit = torch.zeros(len(seeds), *prior.image_shape), torch.zeros(len(seeds))

    def noise() -> Tensor:
        draws = [
            generators[row].standard_normal(prior.state_shape, np.float32) for row in rows.tolist()
        ]
        return torch.from_numpy(np.stack(draws))

    times = noise_times(steps, prior.first_time if references is None else REFERENCE_TIME)
    state = noise()
    if references is not None:
        state = renoise(prior.encode(references), 1 - float(prior.alpha_bar(times[0])), state)
    detail = torch.zeros(len(seeds), *prior.detail_shape)
    for (now, then), repeat in product(pairwise(times.split(1)), range(settings.repeats)):
        signal, next_signal = float(prior.alpha_bar(now)), float(prior.alpha_bar(then))
        if repeat:
            state = renoise(state, 1 - signal / next_signal, noise())
        with torch.enable_grad():
            inputs = [state.detach().requires_grad_(), detail.detach().requires_grad_()]
            clean = denoise(inputs[0], now, rows)
            pixels = prior.decode(clean, inputs[1])
            shaken = settings.jitter and now >= max(JITTER_ABOVE, settings.finish_below or 0)
            seen = jittered(pixels, settings.jitter or 0, shifts) if shaken else pixels
            loss, merit = objective(seen, rows)
            if references is not None:
                # The pull fades, so an image passes as near to its reference as it can.
                weight = settings.reference_weight * now / times[0]
                loss = loss + weight * ((pixels - references[rows]) ** 2).mean((1, 2, 3))
            gradients = torch.autograd.grad(loss.sum(), inputs, materialize_grads=True)
        mean, sigma = posterior(state, clean, signal, next_signal, eta)
        push = guidance(gradients[0], sigma, strength, REACH * loss if settings.damped else None)
        state = mean + eta * sigma * noise() - push
        if now < RETOUCH_BELOW:
            detail = retouch(detail, gradients[1], merit, sigma, settings.retouch)
        if now < (settings.finish_below or 0):
            better = merit > best_merit[rows]
            best[rows[better]], best_merit[rows[better]] = pixels[better], merit[better]
            going_on = best_merit[rows] < GOOD_ENOUGH
            state, detail, rows = state[going_on], detail[going_on], rows[going_on]
            if not len(rows):
                return best
    never_passed = best_merit[rows] == 0
    clean, left = denoise(state, times[-1:], rows), math.sqrt(1 - next_signal)
    for _ in range(settings.settle or 0):
        with torch.enable_grad():
            loss, merit = objective(prior.decode(clean.requires_grad_(), detail), rows)
            if not (unsettled := never_passed & (merit < SETTLED)).any():
                break
            (gradient,) = torch.autograd.grad(loss[unsettled].sum(), clean)
        clean = clean - guidance(gradient, left, strength, SETTLING_REACH * loss)
    best[rows[never_passed]] = prior.decode(clean, detail)[never_passed]
    return best


def noise_times(steps: int, first: float) -> Tensor:
    """Return the `steps` + 1 times that the sampler visits, closer together towards the clean end.

    They stop short of 0, since a step down to it would have σ = 0 and so no guidance.
    """
    return first * torch.linspace(1, 0, steps + 2)[:-1] ** 1.5


def posterior(
    state: Tensor, clean: Tensor, signal: float, next_signal: float, eta: float = 1.0
) -> tuple[Tensor, float]:
    """The unguided step: mean and σ of the next state, given this one and the clean estimate.

    If the fresh noise is to be only `eta`·σ, the mean keeps more of the old (Song et al. 2021).
    """
    beta = 1 - signal / next_signal
    mean = math.sqrt(next_signal) * beta * clean + math.sqrt(1 - beta) * (1 - next_signal) * state
    mean, sigma = mean / (1 - signal), math.sqrt(beta * (1 - next_signal) / (1 - signal))
    if eta != 1:
        kept, usual = (math.sqrt(max(0, 1 - next_signal - s**2)) for s in (eta * sigma, sigma))
        mean = mean + (kept - usual) * (state - math.sqrt(signal) * clean) / math.sqrt(1 - signal)
    return mean, sigma


def guidance(gradient: Tensor, sigma: float, strength: float, fall: Tensor | None = None) -> Tensor:
    """γ·√(size)·σ·g/‖g‖ for each image. A zero or broken gradient gives no step.

    No step is longer than one that would lower a straight loss by `fall`.
    """
    flat = gradient.flatten(1).nan_to_num(0.0, 0.0, 0.0)
    direction = torch.nn.functional.normalize(flat, dim=1, eps=1e-20)
    length: Tensor | float = strength * math.sqrt(flat.shape[1]) * sigma
    if fall is not None:
        length = (fall / flat.norm(dim=1)).nan_to_num().clamp(0, length)[:, None]
    return (length * direction).view_as(gradient)


def jittered(pixels: Tensor, share: float, random: np.random.Generator) -> Tensor:
    """Shift a batch by up to a `share` of its side. A pattern that only fools does not survive."""
    height, width = pixels.shape[2:]
    most = math.ceil(share * min(height, width))
    top, left = random.integers(2 * most + 1, size=2)
    padded = torch.nn.functional.pad(pixels, [most] * 4, "replicate")
    return padded[..., top : top + height, left : left + width]


def renoise(state: Tensor, beta: float, noise: Tensor) -> Tensor:
    """Go back one step. The noise is scaled by √β, where the authors' code has β."""
    return math.sqrt(1 - beta) * state + math.sqrt(beta) * noise


def retouch(
    detail: Tensor, gradient: Tensor, merit: Tensor, sigma: float, strength: float
) -> Tensor:
    """Step the prior's detail, by less the closer an image is to passing. Not in the paper.

    Pairs such as 0 and 1 hardly meet among a latent prior's samples. Without this they are
    filled slowly, and with one shape over and over; easy pairs hardly use it.
    """
    shortfall = ((GOOD_ENOUGH - merit.nan_to_num()) / (GOOD_ENOUGH - FAR_OFF)).clamp(0, 1)
    return detail - torch.einsum("n,n...->n...", shortfall, guidance(gradient, sigma, strength))
