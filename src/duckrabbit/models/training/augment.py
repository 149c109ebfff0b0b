"""Random distortions of image batches, (n, channels, height, width) in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional


def warp(pixels: Tensor, strength: float, edge: str = "zeros") -> Tensor:
    """Apply a random affine map to each image.

    At strength 1, each entry of the map moves by up to 0.15 and the image by up to 7% of its width.
    What comes into view is black, or with the `edge` "border" the colour of the nearest pixel.
    """
    count = len(pixels)
    affine = torch.eye(2, 3) + 0.15 * strength * (2 * torch.rand(count, 2, 3) - 1)
    grid = functional.affine_grid(affine.to(pixels.device), list(pixels.shape), align_corners=False)
    if edge == "border":  # Not every device has this mode of grid_sample.
        limit = 1 - 1 / grid.new_tensor(pixels.shape[:1:-1])
        grid = grid.clamp(-limit, limit)
    return functional.grid_sample(pixels, grid, align_corners=False)


def mirror(pixels: Tensor) -> Tensor:
    """Flip about half of the images from left to right."""
    flipped = torch.rand(len(pixels), 1, 1, 1).to(pixels.device) < 0.5
    return torch.where(flipped, pixels.flip(3), pixels)
