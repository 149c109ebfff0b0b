"""Train a small U-Net over pixels, and write it as a diffusers pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.device import mixed_precision
from duckrabbit.models.priors.diffusers_config import INDEX
from duckrabbit.models.training.optim import Batches, Descent, device_of, fetch

BATCH = 32


def build_unet(shape: Sequence[int], width: int) -> tuple[Any, Any]:
    """Return a U-Net that halves an image down to about 8 pixels, and its cosine schedule."""
    import diffusers

    library: Any = diffusers
    channels, rows, columns = shape
    if rows % 4 or columns % 4:
        raise UserError(
            f"A U-Net halves its images twice, so it cannot take {columns}×{rows} pixels. "
            "Give a --size that is a multiple of 4."
        )
    widths = [width, 2 * width, 2 * width]
    while not (rows % (step := 2 ** len(widths)) or columns % step) and max(shape) >= 8 * step:
        widths.append(4 * width)
    unet = library.UNet2DModel(
        sample_size=(rows, columns),
        in_channels=channels,
        out_channels=channels,
        block_out_channels=widths,
        down_block_types=["DownBlock2D"] * len(widths),
        up_block_types=["UpBlock2D"] * len(widths),
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=None,
    )
    schedule = {"beta_schedule": "squaredcos_cap_v2", "prediction_type": "v_prediction"}
    return unet, library.DDPMScheduler(**schedule)


def fit_unet(
    unet: Any, scheduler: Any, pixels: Tensor, epochs: float, progress: Progress, checkpoints: Path
) -> None:
    """Fit v-prediction at time steps drawn evenly."""
    device, batches = device_of(unet), Batches(len(pixels), BATCH, epochs, "prior", progress)
    descent = Descent(unet.parameters(), len(batches), 1e-3)
    for rows in batches.saved_in(checkpoints, unet, descent):
        clean = 2 * fetch(pixels[rows], device) - 1
        noise = torch.randn(clean.shape).to(device)
        steps = torch.randint(len(scheduler), (len(rows),)).to(device)
        with mixed_precision(device):
            velocity = unet(scheduler.add_noise(clean, noise, steps), steps).sample.float()
        descent.step(functional.mse_loss(velocity, scheduler.get_velocity(clean, noise, steps)))


def save_unet(folder: Path, unet: Any, scheduler: Any) -> None:
    """Write the folder that `DDPMPipeline.save_pretrained` would."""
    parts = {"unet": unet, "scheduler": scheduler}
    for name, part in parts.items():
        part.save_pretrained(folder / name)
    kinds = {name: ["diffusers", type(part).__name__] for name, part in parts.items()}
    write_json(folder / INDEX, {"_class_name": "DDPMPipeline", **kinds})
