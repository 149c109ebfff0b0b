"""A small diffusion prior of the user's images."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models.base.device import CPU, choose_device
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.io.folder import CARD, FORMAT_VERSION, read_card, save_model
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training import fit_unet
from duckrabbit.models.training.fit_prior import fit_autoencoder, fit_denoiser
from duckrabbit.models.training.holdout import hold_out, unseen
from duckrabbit.models.training.image_folders import read_images, training_shape
from duckrabbit.models.training.optim import as_batch, epochs_for, fetch
from duckrabbit.models.training.run import digest, training_run
from duckrabbit.stimuli.convert import Size, list_images

LONGEST_SIDE, FEWEST_IMAGES, MOST_HELD_OUT = 64, 10, 200
UNET_RECORD = "training.json"


def train_prior(
    images: str | Path,
    out: str | Path,
    *,
    architecture: str = "latent",
    size: Size = None,
    width: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    resume: str | Path | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """Train a prior on every image below a folder, into `out`; return its held-out figures.

    `latent` diffuses a code of `width` numbers, as the digits' prior does: fast, and fit for
    simple, centred stimuli. `unet` diffuses pixels through layers of `width` channels and more.
    A stopped run goes on if it is called again.
    """
    if architecture not in _TRAINERS:
        choices = suggest(architecture, _TRAINERS)
        raise UserError(f"There is no prior architecture '{architecture}'. {choices}")
    require_positive("effort", effort)
    if width is not None and (width < 8 or width % 8):
        raise UserError(f"width must be a multiple of 8, such as 32, but is {width}.")
    folder, out, where = Path(images), Path(out), choose_device(device)
    require_free_folder(out)
    paths = [folder / name for name in list_images(folder)]
    if len(paths) < FEWEST_IMAGES:
        raise UserError(
            f"{folder} holds {len(paths)} images. A prior needs {FEWEST_IMAGES} at the very least, "
            "and hundreds to do more than copy them."
        )
    pictures = read_images(paths, training_shape(folder, size, LONGEST_SIDE), progress)
    held = hold_out(np.zeros(len(paths)), min(0.1, MOST_HELD_OUT / len(paths)), seed)
    pixels, test = as_batch(pictures[~held]), as_batch(pictures[unseen(pictures, held)])
    about = {"architecture": architecture, "width": width, "effort": effort}
    with training_run(out, about | {"images": digest(pictures)}, seed, "prior", resume) as run:
        write = _TRAINERS[architecture](pixels, width, effort, where, progress, run.checkpoints)
        with new_folder(out) as scratch:
            record = write(scratch)
            figures = _figures(load_prior(scratch), fetch(test, CPU), pictures[~held].mean(0))
            training = {"folder": folder.as_posix(), "images": len(pixels), "seed": seed}
            card = read_card(scratch) if record == CARD else {"format_version": FORMAT_VERSION}
            card |= {"test": figures, "training": training | about | run.facts(where)}
            write_json(scratch / record, card)
    return figures


Writer = Callable[[Path], str]
"""Writes a trained prior into a folder, and returns the name of the file for its record."""


def _latent(
    pixels: Tensor,
    width: int | None,
    effort: float,
    device: torch.device,
    progress: Progress,
    checkpoints: Path,
) -> Writer:
    options = {"latent": width or 40, "width": 256, "depth": 3}
    prior, count = LatentPrior(pixels.shape[1:], **options).to(device), len(pixels)
    fit_autoencoder(prior, pixels, effort * epochs_for(count, 96, 45, 1500), progress, checkpoints)
    fit_denoiser(prior, pixels, effort * epochs_for(count, 512, 300, 1500), progress, checkpoints)

    def write(folder: Path) -> str:
        card = {"kind": "prior", "architecture": options, "shape": list(prior.image_shape)}
        save_model(folder, prior.cpu(), card)
        return CARD

    return write


def _unet(
    pixels: Tensor,
    width: int | None,
    effort: float,
    device: torch.device,
    progress: Progress,
    checkpoints: Path,
) -> Writer:
    network, scheduler = fit_unet.build_unet(pixels.shape[1:], width or 32)
    epochs = effort * epochs_for(len(pixels), fit_unet.BATCH, 100, 5000)
    fit_unet.fit_unet(network.to(device), scheduler, pixels, epochs, progress, checkpoints)

    def write(folder: Path) -> str:
        fit_unet.save_unet(folder, network.cpu(), scheduler)
        return UNET_RECORD

    return write


_TRAINERS = {"latent": _latent, "unet": _unet}


@torch.no_grad()
def _figures(prior: Prior, test: Tensor, mean_image: Any) -> dict[str, float]:
    """The pixel error of restoring images from a light noise, beside that of the mean image."""
    time, restored = torch.tensor([0.2]), []
    signal = prior.alpha_bar(time)
    for clean in map(prior.encode, test.split(32)):
        noisy = signal.sqrt() * clean + (1 - signal).sqrt() * torch.randn(clean.shape)
        restored.append(prior.decode(prior.denoise(noisy, time)))
    return {
        "restoration_mse": float((torch.cat(restored) - test).square().mean()),
        "baseline_mse": float((as_batch(mean_image[None]) / 255 - test).square().mean()),
        "images": len(test),
    }
