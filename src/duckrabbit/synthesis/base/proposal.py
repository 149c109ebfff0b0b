"""What a method returns for each attempt."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from duckrabbit.core.errors import UserError

# Small overshoots are clipped. Beyond this, the pixels are on another scale, such as 0 to 255.
_LOWEST, _HIGHEST = -0.5, 1.5
# What every set.json holds, which a method's own entries must not replace.
_STANDARD_ENTRIES = {
    *("format_version", "count", "labels_sha256", "method", "seed", "settings", "images"),
    *("one_try_each", "versions", "devices", "threads", "interrupted", "targets", "acceptance"),
    *("files", "models"),
}


@dataclass(frozen=True, eq=False)
class ProposedImage:
    """One image of a `Proposal`, with further columns for its row of the manifest.

    Args:
        pixels: Floats in [0, 1], (channels, height, width).
        columns: Text or numbers, by column name. An image whose `variant` is `control` or
            `original` is scored and kept with the others, but need not pass.

    Example:
        >>> import torch, duckrabbit as dr
        >>> image = dr.ProposedImage(torch.rand(1, 28, 28, generator=torch.Generator()))
        >>> control = dr.ProposedImage(image.pixels.flip(1), {"variant": "control"})
        >>> len(dr.Proposal([image, control]).images)
        2
    """

    pixels: Tensor
    columns: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, init=False)
class Proposal:
    """A method's answer to one attempt, which the verifier accepts or rejects as a whole.

    Args:
        images: One image, as a tensor or an array of floats in [0, 1], (channels, height, width).
            Or a list of `ProposedImage`, such as the views of an object, which count as one
            stimulus.
        files: The bytes of further files by name, which go to the set's `files/` if it is accepted.
            Different files need different names.
        failure: The reason, if the method gave up. The proposal then needs no images.
        records: JSON values by name. Each is appended to the list of that name in set.json,
            whether or not the proposal is accepted.

    Example:
        >>> import torch, duckrabbit as dr
        >>> dr.Proposal(torch.zeros(1, 28, 28)).images[0].pixels.shape
        torch.Size([1, 28, 28])
        >>> dr.Proposal(failure="diverged").failure
        'diverged'
    """

    images: Sequence[ProposedImage]
    files: Mapping[str, bytes]
    failure: str
    records: Mapping[str, object]

    def __init__(
        self,
        images: Tensor | NDArray[Any] | Sequence[ProposedImage | Tensor | NDArray[Any]] = (),
        files: Mapping[str, bytes] | None = None,
        failure: str = "",
        records: Mapping[str, object] | None = None,
    ) -> None:
        several = [images] if isinstance(images, Tensor | np.ndarray | ProposedImage) else images
        vars(self).update(
            images=[_as_proposed_image(image) for image in several],
            files=files or {},
            failure=failure,
            records=info_entries(records or {}, "A proposal's `records`"),
        )


def _as_proposed_image(image: ProposedImage | Tensor | NDArray[Any]) -> ProposedImage:
    given = image if isinstance(image, ProposedImage) else ProposedImage(image)  # type: ignore[arg-type]
    pixels = (
        given.pixels if isinstance(given.pixels, Tensor) else torch.tensor(np.array(given.pixels))
    )
    return ProposedImage(pixels.detach().cpu().float(), _json_values(given.columns))


def info_entries(entries: Mapping[str, object], origin: str) -> dict[str, Any]:
    """Return a method's own entries for set.json as JSON values. `origin` names them in errors."""
    if taken := sorted(_STANDARD_ENTRIES & entries.keys()):
        raise UserError(f"{origin} has the key '{taken[0]}', which set.json uses. Rename it.")
    return _json_values(entries)


def _json_values(values: Mapping[str, object]) -> dict[str, Any]:
    """Turn the tensors, arrays and NumPy numbers among the values into lists and plain numbers."""

    def plain(value: Any) -> object:
        if not hasattr(value, "tolist"):
            raise UserError(
                f"A method's columns, records and info cannot hold a {type(value).__name__}. "
                "Give text, numbers, arrays, lists or dicts."
            )
        return value.tolist()

    return dict(json.loads(json.dumps(dict(values), default=plain))) if values else {}


def require_proposals(
    proposals: object, count: int, shape: Sequence[int], method: str
) -> Sequence[Proposal]:
    """Check what the `propose` of the class named `method` returned for `count` attempts."""
    who = f"{method}.propose"
    if not isinstance(proposals, Sequence) or not all(isinstance(p, Proposal) for p in proposals):
        raise UserError(f"{who} must return a list of `Proposal`. Wrap each image in one.")
    if len(proposals) != count:
        raise UserError(
            f"{who} returned {len(proposals)} proposals for {count} attempts. Return one for "
            'each, in order; where you give up, `Proposal(failure="why")`.'
        )
    for proposal in proposals:
        if not proposal.images and not proposal.failure:
            raise UserError(f"{who} returned an empty proposal. Give it an image, or a failure.")
        for pixels in (image.pixels for image in proposal.images):
            if pixels.shape != tuple(shape):
                raise UserError(
                    f"{who} returned an image of shape {tuple(pixels.shape)}. Return "
                    f"`self.job.shape`, which is {tuple(shape)}: channels, height and width."
                )
            # NaN passes here: one search that diverged is rejected, and need not end the run.
            if pixels.min() < _LOWEST or pixels.max() > _HIGHEST:
                raise UserError(
                    f"{who} returned pixels from {pixels.min():g} to {pixels.max():g}. Return "
                    "floats from 0 (black) to 1 (white): clamp them, or divide grey levels by 255."
                )
    return proposals
