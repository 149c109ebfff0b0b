"""A set keeps the original of each changed image, so that the change can be checked later."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duckrabbit.stimuli.images import Images, image_id, png_bytes, read_png
from duckrabbit.stimuli.stimulus_set import FILES, StimulusSet


def keep_original(original: Images) -> tuple[dict[str, object], dict[str, bytes]]:
    """Return the manifest column and the file with which a proposal keeps its original."""
    name = f"originals/{image_id(original)}.png"
    return {"original_file": f"{FILES}/{name}"}, {name: png_bytes(original)}


def changed_mask(image: Images, original: Images) -> NDArray[np.bool_]:
    """Return which pixels, (height, width), differ in any channel."""
    return np.asarray(np.atleast_3d(image != original).any(2))


def over_budget(stimuli: StimulusSet, within_budget: Callable[[Images, Images], bool]) -> list[str]:
    """Return a message for each stimulus for which `within_budget(image, original)` is false."""

    def passes(row: Mapping[Any, Any]) -> bool:
        if row["original_file"] not in stimuli.info["files"]:
            return False
        image, original = (read_png(stimuli.folder / row[c]) for c in ("file", "original_file"))
        return image.shape == original.shape and within_budget(image, original)

    return [
        f"{row['file']} is further from its original than the budget allows"
        for row in stimuli.manifest.to_dict("records")
        if not passes(row)
    ]
