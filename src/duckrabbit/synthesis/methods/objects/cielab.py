"""The CIE L*a*b* colour space, in which distances roughly match the differences that people see."""

import torch
from torch import Tensor

_D65_WHITE = torch.tensor([0.95047, 1.0, 1.08883])
_TO_XYZ = torch.tensor(
    [[0.412456, 0.357576, 0.180438], [0.212673, 0.715152, 0.072175], [0.019334, 0.119192, 0.950304]]
)
# The standard replaces the cube root by a straight line below the cube of this.
_DELTA = 6 / 29


def to_lab(pixels: Tensor) -> Tensor:
    """Convert sRGB or grey in [0, 1], (n, channels, height, width), to CIE L*a*b* under D65."""
    rgb = pixels.expand(-1, 3, -1, -1)
    linear = torch.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = torch.einsum("kc,nchw->nkhw", _TO_XYZ / _D65_WHITE[:, None], linear)
    # The clamp keeps the cube root's infinite slope at black out of the gradient.
    root = xyz.clamp(min=_DELTA**3) ** (1 / 3)
    x, y, z = torch.where(xyz > _DELTA**3, root, xyz / (3 * _DELTA**2) + 4 / 29).unbind(1)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], 1)


def lab_distance(pixels: Tensor, originals: Tensor, covered: Tensor) -> Tensor:
    """Return each image's root-mean-square ΔE (CIE 1976) over the pixels that the object covers.

    `covered` is (n, height, width), from 0 to 1. The backgrounds of the two must be the same.
    """
    difference = (to_lab(pixels) - to_lab(originals)).flatten(1)
    distance: Tensor = torch.linalg.vector_norm(difference, dim=1)
    return distance / covered.sum((1, 2)).clamp(min=1).sqrt()
