"""Train a small U-Net that diffuses pixels, and write it as a diffusers pipeline."""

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
from duckrabbit.models.training.optim import (
    ShuffledBatches,
    WarmupCosineAdamW,
    device_of,
    pixels_on,
)

UNET_BATCH_SIZE = 32


def build_unet(shape: Sequence[int], first_width: int) -> tuple[Any, Any]:
    """Return an untrained U-Net whose first level has `first_width` channels, and its scheduler."""
    import diffusers

    library: Any = diffusers
    channels, height, width = shape
    if height % 4 or width % 4:
        raise UserError(
            f"A U-Net halves its images twice, so it cannot take {width}×{height} pixels. "
            "Give a `size=` that is a multiple of 4."
        )
    level_widths = [first_width, 2 * first_width, 2 * first_width]
    # Add levels while both sides can be halved again, down to about 8 pixels.
    shrinkage = 8
    while height % shrinkage == width % shrinkage == 0 and max(height, width) >= 8 * shrinkage:
        level_widths.append(4 * first_width)
        shrinkage *= 2
    unet = library.UNet2DModel(
        sample_size=(height, width),
        in_channels=channels,
        out_channels=channels,
        block_out_channels=level_widths,
        down_block_types=["DownBlock2D"] * len(level_widths),
        up_block_types=["UpBlock2D"] * len(level_widths),
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=None,
    )
    cosine_schedule = {"beta_schedule": "squaredcos_cap_v2", "prediction_type": "v_prediction"}
    return unet, library.DDPMScheduler(**cosine_schedule)


def fit_unet(
    unet: Any, scheduler: Any, images: Tensor, epochs: float, progress: Progress, checkpoints: Path
) -> None:
    """Fit the U-Net by v-prediction, at time steps that are drawn uniformly."""
    device = device_of(unet)
    batches = ShuffledBatches(len(images), UNET_BATCH_SIZE, epochs, "prior", progress)
    optimiser = WarmupCosineAdamW(unet.parameters(), len(batches), 1e-3)
    for rows in batches.checkpointed(checkpoints, unet, optimiser):
        clean = 2 * pixels_on(device, images[rows]) - 1
        noise = torch.randn(clean.shape).to(device)
        timesteps = torch.randint(len(scheduler), (len(rows),)).to(device)
        with mixed_precision(device):
            predicted = unet(scheduler.add_noise(clean, noise, timesteps), timesteps).sample.float()
        velocity = scheduler.get_velocity(clean, noise, timesteps)
        optimiser.step(functional.mse_loss(predicted, velocity))


def save_unet(folder: Path, unet: Any, scheduler: Any) -> None:
    """Write what `DDPMPipeline.save_pretrained` would, without the slow import of that class."""
    components = {"unet": unet, "scheduler": scheduler}
    for name, component in components.items():
        component.save_pretrained(folder / name)
    index = {name: ["diffusers", type(each).__name__] for name, each in components.items()}
    write_json(folder / INDEX, {"_class_name": "DDPMPipeline", **index})
