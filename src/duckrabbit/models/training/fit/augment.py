"""Random distortions that augment a batch of pixels, (n, channels, height, width) in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional


def warp(pixels: Tensor, strength: float, edge: str = "zeros") -> Tensor:
    """Apply a random affine map (shift, rotation, scale and shear) to each image.

    At strength 1, each entry of the map's matrix changes by up to 0.15, which shifts the image by
    up to 7% of its width. Areas that come into view are black or, if `edge` is "border", have the
    colour of the nearest pixel.
    """
    affine = torch.eye(2, 3) + 0.15 * strength * (2 * torch.rand(len(pixels), 2, 3) - 1)
    grid = functional.affine_grid(affine.to(pixels.device), list(pixels.shape), align_corners=False)
    if edge == "border":  # `grid_sample` has such a mode, but not on every device.
        height, width = pixels.shape[2:]
        centre_of_last_pixel = 1 - 1 / grid.new_tensor([width, height])
        grid = grid.clamp(-centre_of_last_pixel, centre_of_last_pixel)
    return functional.grid_sample(pixels, grid, align_corners=False)


def mirror(pixels: Tensor) -> Tensor:
    """Flip each image from left to right with a probability of one half."""
    is_flipped = torch.rand(len(pixels), 1, 1, 1).to(pixels.device) < 0.5
    return torch.where(is_flipped, pixels.flip(3), pixels)
