"""The recipe of each bundled digit model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.core.progress import Progress, silent
from duckrabbit.datasets.mnist import DIGITS, LabelledImages
from duckrabbit.models.base.classifier import Classifier, Ensemble, to_images, to_pixels
from duckrabbit.models.base.device import CPU
from duckrabbit.models.io.folder import round_to_stored
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.networks.architectures import build_network
from duckrabbit.models.networks.distilled_ensemble import DistilledEnsemble
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training.bundled.distil import distil, unclear_images, votes_of
from duckrabbit.models.training.bundled.synthetic_ratings import stand_in_ratings
from duckrabbit.models.training.fit_classifier import Schedule, fit_classifier
from duckrabbit.models.training.fit_prior import fit_autoencoder, fit_denoiser

Recipe = tuple[dict[str, Any], Schedule]
Made = tuple[nn.Module, dict[str, Any]]


@dataclass(frozen=True)
class Job:
    """What a maker is given. `effort` scales the length of every schedule."""

    name: str
    train: LabelledImages
    test: LabelledImages
    effort: float = 1.0
    progress: Progress = silent
    device: torch.device = CPU
    checkpoints: Path | None = None
    mean: tuple[float] = (0.1307,)
    std: tuple[float] = (0.3081,)


def _make_classifier(job: Job, *recipes: Recipe) -> tuple[Classifier, dict[str, Any]]:
    """Train one network, or an ensemble member by member; return it with its card."""
    pixels = to_pixels(job.train.images)
    targets = functional.one_hot(torch.tensor(job.train.classes), len(DIGITS)).float()
    model, card = _fit(job, recipes, DIGITS, pixels, targets)
    answers = model.probabilities(job.test.images).argmax(1)
    return model, {**card, "test": {"accuracy": float((answers == job.test.classes).mean())}}


def _fit(
    job: Job, recipes: Sequence[Recipe], labels: Sequence[str], pixels: Tensor, targets: Tensor
) -> tuple[Classifier, dict[str, Any]]:
    shape = list(pixels.shape[1:])
    wrap = partial(
        Classifier, labels=labels, shape=shape, name=job.name, mean=job.mean, std=job.std
    )
    networks, schedules = [], []
    for number, (architecture, schedule) in enumerate(recipes, 1):
        networks.append(build_network(architecture, shape, len(labels)))
        schedules.append(replace(schedule, epochs=schedule.epochs * job.effort))
        task = f"{job.name} {number}/{len(recipes)}" if len(recipes) > 1 else job.name
        member = wrap(networks[-1]).to(job.device)
        fit_classifier(member, pixels, targets, schedules[-1], task, job.progress, job.checkpoints)
    alone = len(recipes) == 1
    together = {"name": "ensemble", "members": [architecture for architecture, _ in recipes]}
    model = wrap(networks[0] if alone else Ensemble(networks)).cpu().eval()
    round_to_stored(model.network)
    return model, {
        "kind": "classifier",
        "architecture": recipes[0][0] if alone else together,
        "shape": shape,
        "labels": {"ids": labels, "names": labels},
        "mean": job.mean,
        "std": job.std,
        "schedules": [asdict(schedule) for schedule in schedules],
    }


def _make_ensemble(job: Job) -> Made:
    """Unlike networks, most of them trained briefly and plainly.

    An image on which these split tends to split other networks too. A smaller or better-trained
    ensemble leads to more shapes that other networks read as a third digit.
    """
    return _make_classifier(
        replace(job, mean=(0.0,), std=(1.0,)),
        ({"name": "convnet"}, Schedule(2)),
        ({"name": "convnet", "widths": [8, 16, 32]}, Schedule(2)),
        ({"name": "convnet", "kernel": 5, "hidden": [64]}, Schedule(3)),
        ({"name": "strided"}, Schedule(4, warp=0.4)),
        ({"name": "mlp", "widths": [128]}, Schedule(3)),
        ({"name": "mlp", "widths": [128, 64]}, Schedule(2)),
        ({"name": "mlp", "widths": [128, 64]}, Schedule(6, warp=0.3)),
        ({"name": "mlp", "widths": [128, 64, 64]}, Schedule(4)),
    )


def _make_panel(job: Job) -> Made:
    """Eight each of eight small designs, imitated by one network.

    `align` describes a person as a mix of their quirks.
    """
    designs = (
        ({"name": "mlp", "widths": [64]}, Schedule(3)),
        ({"name": "mlp", "widths": [64, 64]}, Schedule(3)),
        ({"name": "mlp", "widths": [64, 32, 32]}, Schedule(3)),
        ({"name": "strided", "widths": [8, 16], "hidden": 32}, Schedule(1.5)),
        ({"name": "convnet"}, Schedule(1.5)),
        ({"name": "convnet", "widths": [8, 16, 32]}, Schedule(1.5)),
        ({"name": "convnet", "kernel": 5, "hidden": [32]}, Schedule(1.5)),
        ({"name": "convnet", "widths": [8], "kernel": 5, "hidden": [24]}, Schedule(1.5)),
    )
    # A short run has fewer members too, or building them would be most of it.
    members = designs * min(8, math.ceil(8 * job.effort))
    ensemble, card = _make_classifier(replace(job, mean=(0.0,), std=(1.0,)), *members)
    ensemble.to(memory_format=torch.channels_last)
    teachers = list(ensemble.get_submodule("network.members").children())
    count = max(256, round(80_000 * min(1, job.effort)))
    pixels = unclear_images(
        load_prior("digits/prior"), to_pixels(job.train.images), teachers[0], count
    )
    chorus = DistilledEnsemble(ensemble.shape, len(DIGITS), len(teachers))
    votes = votes_of(teachers, pixels, job.progress)
    distil(chorus, pixels, votes, 7 * job.effort, job.progress, job.checkpoints)
    round_to_stored(chorus)
    model = Classifier(chorus, DIGITS, ensemble.shape).eval()
    answers = model.probabilities(job.test.images).argmax(1)
    return model, card | {
        "architecture": {"name": "chorus", "members": len(teachers)},
        "designs": [architecture for architecture, _ in designs],
        "schedules": card["schedules"][: len(designs)],
        "test": {"accuracy": float((answers == job.test.classes).mean())},
    }


def _make_surrogate(job: Job) -> Made:
    pixels, ratings = stand_in_ratings(to_pixels(job.train.images))
    recipe = ({"name": "strided", "widths": [16, 32, 32]}, Schedule(8))
    model, card = _fit(job, [recipe], ("no", "yes"), pixels, torch.stack([1 - ratings, ratings], 1))
    pixels, ratings = stand_in_ratings(to_pixels(job.test.images))
    right = (model.probabilities(to_images(pixels))[:, 1] > 0.5) == ratings.bool().numpy()
    accepted = model.probabilities(job.test.images)[:, 1] > 0.5
    return model, {
        **card,
        "note": "A stand-in: its ratings were made by rule, and no person gave any.",
        "test": {"accuracy": float(right.mean()), "digits_accepted": float(accepted.mean())},
    }


def _make_prior(job: Job) -> Made:
    pixels = to_pixels(job.train.images)
    architecture = {"latent": 40, "width": 320, "depth": 4}
    epochs = {"autoencoder": 45 * job.effort, "denoiser": 300 * job.effort}
    prior = LatentPrior(pixels.shape[1:], **architecture).to(job.device)
    fit_autoencoder(prior, pixels, epochs["autoencoder"], job.progress, job.checkpoints)
    fit_denoiser(prior, pixels, epochs["denoiser"], job.progress, job.checkpoints)
    round_to_stored(prior.cpu())
    with torch.no_grad():
        errors = [
            ((prior.decode(prior.encode(batch)) - batch) ** 2).mean((1, 2, 3))
            for batch in to_pixels(job.test.images).split(500)
        ]
    return prior, {
        "kind": "prior",
        "architecture": architecture,
        "shape": list(prior.image_shape),
        "epochs": epochs,
        "test": {"reconstruction_mse": float(torch.cat(errors).mean())},
    }


def _classifier(*recipes: Recipe) -> Callable[[Job], Made]:
    return lambda job: _make_classifier(job, *recipes)


MAKERS: Mapping[str, Callable[[Job], Made]] = {
    "logistic": _classifier(({"name": "logistic"}, Schedule(20, rate=2e-3, lapse=0.2))),
    "mlp": _classifier(({"name": "mlp"}, Schedule(15, rate=2e-3, warp=0.4))),
    "lenet": _classifier(({"name": "lenet"}, Schedule(6, warp=0.5))),
    "vgg": _classifier(({"name": "vgg"}, Schedule(4, warp=0.5))),
    "cornet": _classifier(({"name": "cornet"}, Schedule(8, warp=0.5))),
    "vit": _classifier(({"name": "vit"}, Schedule(8, rate=2e-3, warp=0.4))),
    "ensemble": _make_ensemble,
    "panel": _make_panel,
    "surrogate": _make_surrogate,
    "prior": _make_prior,
}
