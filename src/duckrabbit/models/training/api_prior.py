"""`train_prior`: train a small diffusion prior on the user's own images."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.io.temporary import output_path
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models.base.device import CPU, choose_device
from duckrabbit.models.base.prior import Prior
from duckrabbit.models.io.folder import CARD, FORMAT_VERSION, read_card, save_model
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.priors.latent_prior import LatentPrior
from duckrabbit.models.training.fit.latent_prior import (
    AUTOENCODER_BATCH_SIZE,
    DENOISER_BATCH_SIZE,
    fit_autoencoder,
    fit_denoiser,
)
from duckrabbit.models.training.fit.unet import UNET_BATCH_SIZE, build_unet, fit_unet, save_unet
from duckrabbit.models.training.holdout import hold_out, without_copies
from duckrabbit.models.training.image_folders import read_images, recorded_folder, training_shape
from duckrabbit.models.training.optim import channels_first_view, epochs_for, pixels_on
from duckrabbit.models.training.result import TrainingResult
from duckrabbit.models.training.run import data_hash, training_run
from duckrabbit.stimuli.convert import Size, list_images
from duckrabbit.stimuli.image_source import ImageSource, image_folder
from duckrabbit.stimuli.images import Images

_LONGEST_SIDE, _FEWEST_IMAGES = 64, 10
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 200
# The noise time from which held-out images are restored. Noise is then a tenth of the variance.
_TEST_TIME = 0.2
# A diffusers pipeline has no card, so the record of its training goes into this file.
_UNET_RECORD = "training.json"


def train_prior(
    images: ImageSource,
    out: str | Path | None = None,
    *,
    architecture: str = "latent",
    size: Size = None,
    width: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    resume: str | Path | None = None,
    progress: Progress = silent,
) -> TrainingResult:
    """Train a small diffusion prior, for use as `synthesize(prior=...)`.

    A tenth of the images, and at most 200, is held out for a test. If a run is stopped, the same
    call resumes it.

    Args:
        images: A folder with its subfolders, an array, a tensor, a list of images, or a dict of
            them. Labels play no part. It takes hundreds of images to do more than copy them.
        out: The new prior's folder. Without it, the prior lasts until Python exits, unless you
            `save` it.
        architecture: "latent" diffuses the short code of an autoencoder, as the digits' prior
            does. It is fast, and suits simple, centred stimuli. "unet" diffuses pixels. It is
            slow, and suits photographs.
        size: The prior's image size: a side in pixels, or "WIDTHxHEIGHT". By default it is the
            images' commonest size, up to 64 pixels. For "unet", sides are multiples of 4.
        width: A multiple of 8. For "latent", it is the length of the code (40 by default). For
            "unet", it is the number of channels at the first level (32 by default).
        effort: A factor on the length of training. 0.1 trains for a tenth as long.
        seed: The seed of the held-out images, the initial weights and the order of training.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        resume: The folder for checkpoints. By default it is `out` with ".resume" added.
        progress: A function that is called with a task's name, the units done and the total.

    Returns:
        A dict of figures on the held-out images, which also has the `model` and its `folder`:
        "restoration_mse", the mean squared error of pixels in [0, 1] after light noise has been
        added and removed; "baseline_mse", the error of the mean training image; and "images",
        the number tested. These reveal a failed run. To recognise a good one, look at samples.

    Example:
        >>> import numpy as np
        >>> import duckrabbit as dr
        >>> images = np.random.default_rng(0).random((30, 8, 8))
        >>> trained = dr.train_prior(images, effort=0.002)  # Far too brief for real use.
        >>> trained["images"], trained.model.image_shape
        (3, (1, 8, 8))
    """
    if architecture not in _TRAINERS:
        choices = suggest(architecture, _TRAINERS)
        raise UserError(f"There is no prior architecture '{architecture}'. {choices}")
    require_positive("`effort=`", effort)
    if width is not None and (width < 8 or width % 8):
        raise UserError(f"`width=` must be a multiple of 8, such as 32, but is {width}.")
    out, chosen_device = output_path(out, "prior"), choose_device(device)
    require_free_folder(out)
    all_images = _read(images, size, progress)
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(all_images))
    held_out = hold_out(np.zeros(len(all_images)), share, seed)
    training, test = all_images[~held_out], all_images[without_copies(all_images, held_out)]

    options = {"architecture": architecture, "width": width, "effort": effort}
    settings = options | {"images": data_hash(all_images)}
    with training_run(out, settings, seed, "prior", resume) as run:
        inputs = _TrainerInputs(
            channels_first_view(training), width, effort, chosen_device, progress, run.checkpoints
        )
        save = _TRAINERS[architecture](inputs)
        with new_folder(out) as scratch:
            save(scratch)
            # The prior is read back, so that the figures are those of the stored weights.
            figures = _restoration_figures(load_prior(scratch), test, training)
            data = {"folder": recorded_folder(images), "images": len(training), "seed": seed}
            record = {"test": figures, "training": data | options | run.record(chosen_device)}
            if (scratch / CARD).exists():
                write_json(scratch / CARD, read_card(scratch) | record)
            else:
                write_json(scratch / _UNET_RECORD, {"format_version": FORMAT_VERSION} | record)
    return TrainingResult(figures, out)


def _read(images: ImageSource, size: Size, progress: Progress) -> Images:
    with image_folder(images) as folder:
        paths = [folder / name for name in list_images(folder)]
        if len(paths) < _FEWEST_IMAGES:
            raise UserError(
                f"{folder} holds {len(paths)} images. A prior needs {_FEWEST_IMAGES} at the very "
                "least, and hundreds to do more than copy them."
            )
        return read_images(paths, training_shape(folder, size, _LONGEST_SIDE), progress)


@dataclass(frozen=True)
class _TrainerInputs:
    """What the trainer of each architecture needs. `images` is (n, channels, height, width)."""

    images: Tensor
    width: int | None
    effort: float
    device: torch.device
    progress: Progress
    checkpoints: Path

    def epochs(self, batch_size: int, usual: int, fewest_steps: int) -> float:
        return self.effort * epochs_for(len(self.images), batch_size, usual, fewest_steps)


_SaveFunction = Callable[[Path], None]


def _train_latent(inputs: _TrainerInputs) -> _SaveFunction:
    architecture = {"latent": inputs.width or 40, "width": 256, "depth": 3}
    prior = LatentPrior(inputs.images.shape[1:], **architecture).to(inputs.device)
    epochs = inputs.epochs(AUTOENCODER_BATCH_SIZE, usual=45, fewest_steps=1500)
    fit_autoencoder(prior, inputs.images, epochs, inputs.progress, inputs.checkpoints)
    epochs = inputs.epochs(DENOISER_BATCH_SIZE, usual=300, fewest_steps=1500)
    fit_denoiser(prior, inputs.images, epochs, inputs.progress, inputs.checkpoints)
    card = {"kind": "prior", "architecture": architecture, "shape": list(prior.image_shape)}
    return lambda folder: save_model(folder, prior.cpu(), card)


def _train_unet(inputs: _TrainerInputs) -> _SaveFunction:
    unet, scheduler = build_unet(inputs.images.shape[1:], inputs.width or 32)
    unet.to(inputs.device)
    epochs = inputs.epochs(UNET_BATCH_SIZE, usual=100, fewest_steps=5000)
    fit_unet(unet, scheduler, inputs.images, epochs, inputs.progress, inputs.checkpoints)
    return lambda folder: save_unet(folder, unet.cpu(), scheduler)


# Each trains a prior, and returns the function that writes it into a folder.
_TRAINERS = {"latent": _train_latent, "unet": _train_unet}


@torch.no_grad()
def _restoration_figures(prior: Prior, test: Images, training: Images) -> dict[str, float]:
    """Add light noise to the test images, remove it in one step, and measure the pixel error."""
    pixels = pixels_on(CPU, channels_first_view(test))
    time = torch.tensor([_TEST_TIME])
    alpha_bar = prior.alpha_bar(time)
    restored = []
    for clean in map(prior.encode, pixels.split(32)):
        noisy = alpha_bar.sqrt() * clean + (1 - alpha_bar).sqrt() * torch.randn(clean.shape)
        restored.append(prior.decode(prior.denoise(noisy, time)))
    mean_image = channels_first_view(training.mean(0, keepdims=True)) / 255
    return {
        "restoration_mse": float((torch.cat(restored) - pixels).square().mean()),
        "baseline_mse": float((mean_image - pixels).square().mean()),
        "images": len(pixels),
    }
