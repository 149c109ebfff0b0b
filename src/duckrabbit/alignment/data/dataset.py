"""Everything that a fit needs, gathered and checked before any training starts."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from duckrabbit.alignment.data import classes
from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.data.filter import listed, usable_answers
from duckrabbit.alignment.data.images import locate, read_images
from duckrabbit.alignment.data.replay import Original, read_original
from duckrabbit.alignment.data.split import related_images, split
from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.core.ordering import natural_key
from duckrabbit.core.progress import Progress
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.stimuli.images import Images, image_id
from duckrabbit.trials.columns import SIMULATED


@dataclass(frozen=True, eq=False)
class Material:
    """`rows` of the trial table, and the same trials as `choices` among `labels`.

    Each distinct image has its `part`, and the `place` of its group in a shuffled order.
    """

    rows: pd.DataFrame
    choices: Choices
    people: list[str]
    images: Images
    part: Tensor
    place: Tensor
    base: Classifier
    labels: Labels
    original: Original | None
    notes: list[str]

    @property
    def simulated(self) -> bool:
        return bool((self.rows["kind"] == SIMULATED).any())

    def within(self, *parts: int) -> Tensor:
        """Say which trials show an image of these parts."""
        return torch.isin(self.part[self.choices.image], torch.tensor(parts))


def gather(
    trials: pd.DataFrame,
    places: Sequence[Path],
    base: Classifier,
    *,
    original: Path | None,
    group_by: str | None,
    test_share: float,
    seed: int,
    progress: Progress,
) -> Material:
    """Match the answers to images and to classes, and split them by image."""
    rows, notes = usable_answers(trials)
    texts = classes.labels_in(rows)
    if (pooled := classes.with_fitting_map(base, texts)) is not base:
        notes.append(f"The model's classes are pooled into the {len(pooled.labels)} of a built-in "
                     "label map, which has the trials' labels.")  # fmt: skip
        base = pooled
    ids = classes.match_classes(texts, base)
    files, manifest = locate(rows, places)
    missing = sorted(rows.loc[files == "", "stimulus"].unique(), key=natural_key)
    _require_whole(missing, [text for text in texts if text not in ids], places, base)
    labels = classes.answerable(base.labels, ids.values())
    if len(labels) < 2:
        raise UserError("The trials name one label only. Give the others with --options.")
    if len(labels) < len(base.labels):
        notes.append(f"The models answer with the {len(labels)} labels that the trials name.")
    if by_place := [f"{t} as {ids[t]}" for t in texts if t.isdecimal() and t != ids[t]]:
        notes.append(f"Numbers are taken as the model's classes: {listed(by_place)}.")

    file, distinct = pd.factorize(files, sort=True)
    images = read_images(distinct.tolist(), base, progress)
    # One picture under two names must not stand on both sides of the split.
    _, first, same = np.unique(
        [image_id(image) for image in images], return_index=True, return_inverse=True
    )
    part, place = split(related_images(rows, same[file], manifest, group_by), test_share, seed)
    people = sorted(rows["participant"].unique(), key=natural_key)
    column = {text: labels.ids.index(id_) for text, id_ in ids.items()}
    return Material(
        rows,
        _choices(rows, people, same[file], column, len(labels)),
        people,
        images[first],
        torch.from_numpy(part),
        torch.from_numpy(place),
        base,
        labels,
        read_original(original, base, labels, progress),
        notes,
    )


def _choices(
    rows: pd.DataFrame, people: list[str], image: np.ndarray, column: dict[str, int], count: int
) -> Choices:
    offer, texts = pd.factorize(rows["offer"].astype("str"))
    offers = torch.zeros(len(texts), count, dtype=torch.bool)
    for place, text in enumerate(texts):
        offers[place, [column[label] for label in json.loads(text)] if text else slice(None)] = True
    person = rows["participant"].map({name: number for number, name in enumerate(people)})
    response = rows["response"].map(column)
    codes = [torch.tensor(np.asarray(each)) for each in (person, image, response, offer)]
    choices = Choices(codes[0], codes[1], codes[2], codes[3], offers)
    if (outside := ~offers[choices.offer, choices.response]).any():
        row = rows.iloc[int(outside.int().argmax())]
        raise UserError(
            f"{row['participant']} answered '{row['response']}' to {row['stimulus']}, which was "
            "not among the options. Mend that row, or the options."
        )
    return choices


def _require_whole(
    missing: list[str], unknown: list[str], places: Sequence[Path], model: Classifier
) -> None:
    faults = []
    if missing:
        where = f" in {', '.join(map(str, places))}" if places else ""
        faults.append(
            f"{len(missing):,} stimuli have no image{where}, or several: {listed(missing)}. Name "
            "each set or folder with --stimuli."
        )
    if unknown:
        faults.append(
            f"{model.name} has no class for {len(unknown):,} of the labels: {listed(unknown)}. Its "
            f"classes are {listed(list(model.labels.names))}. Pool them with a label map "
            "(--labels), or rename the answers (--recode)."
        )
    if faults:
        raise UserError(" ".join(faults))
