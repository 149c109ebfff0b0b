"""Dividing the images into training, validation and test parts, and into folds."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from duckrabbit.alignment.data.filter import listed
from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.seeds import stream

Codes = NDArray[np.int64]
PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
VALIDATION_SHARE, FEWEST_GROUPS = 0.1, 10
# Manifest columns that tie several stimuli to one photograph or one mesh.
_KINSHIP = ("source", "reference", "family", "object")


def related_images(
    rows: pd.DataFrame, image: Codes, manifest: pd.DataFrame, group_by: str | None
) -> Codes:
    """Number each image's group. `image` is the number of each row's image.

    `group_by` is a column of the table or the manifest, or a regular expression whose match in the
    stimulus's name is the key. Images that share a key, or a source in their set, stay together.
    """
    keys = [rows["stimulus"].map(manifest[name]) for name in _KINSHIP if name in manifest]
    if group_by is not None:
        keys.append(_keys(rows, manifest, group_by))
    count = size = int(image.max()) + 1
    ends = [np.empty((2, 0), np.int64)]
    for key in keys:
        codes, distinct = pd.factorize(key.astype("str").replace("", None))
        ends.append(np.stack([image, size + codes])[:, codes >= 0])
        size += len(distinct)
    links = np.concatenate(ends, 1)
    graph = coo_array((np.ones(links.shape[1]), (links[0], links[1])), (size, size))
    return pd.factorize(connected_components(graph, directed=False)[1][:count])[0]


def split(group: Codes, test_share: float, seed: int) -> tuple[Codes, Codes]:
    """Return each image's part, and its group's place in one shuffled order, which gives folds."""
    count = int(group.max()) + 1
    if count < FEWEST_GROUPS:
        raise UserError(
            f"The trials have {count} separate images or groups of images, and testing on unseen "
            f"ones takes {FEWEST_GROUPS}. Give more stimuli, or a finer --group-by."
        )
    place = stream(seed, "split").permutation(count)[group]
    tested, validated = (max(1, round(share * count)) for share in (test_share, VALIDATION_SHARE))
    return np.select([place < tested, place < tested + validated], [TEST, VALIDATION], TRAIN), place


def _keys(rows: pd.DataFrame, manifest: pd.DataFrame, group_by: str) -> "pd.Series[str]":
    if group_by in rows and (rows[group_by] != "").any():
        return rows[group_by]
    if group_by in manifest:
        return rows["stimulus"].map(manifest[group_by])
    example = "or a pattern in the stimuli's names, such as '^[^-]+' for all before a hyphen"
    if re.fullmatch(r"[\w ]*", group_by):
        columns = [*(name for name in rows if (rows[name] != "").any()), *manifest.columns]
        raise UserError(
            f"There is no column '{group_by}' to group by. Give a column, {example}. "
            + suggest(group_by, dict.fromkeys(map(str, columns)))
        )
    try:
        pattern = re.compile(group_by)
    except re.error as error:
        raise UserError(f"--group-by '{group_by}': {error}. Give a column, {example}.") from None
    found = {name: pattern.search(name) for name in rows["stimulus"].unique()}
    if unmatched := [name for name, match in found.items() if not match]:
        raise UserError(f"--group-by '{group_by}' matches nothing in {listed(unmatched)}. Mend it.")
    keys = {name: match[1 if pattern.groups else 0] for name, match in found.items() if match}
    return rows["stimulus"].map(keys)
