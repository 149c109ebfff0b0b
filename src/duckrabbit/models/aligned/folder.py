"""Aligned models on disk.

A group's folder holds a copy of each bundled or trained network that it rests on, and names a
published one. A person's folder holds only what is their own, and points to the group's.
"""

import copy
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.labels import Labels
from duckrabbit.models.aligned.features import Basis, Senses
from duckrabbit.models.aligned.heads import GroupNet, IndivNet, Posterior
from duckrabbit.models.aligned.hooks import Tap
from duckrabbit.models.aligned.model import GROUP, PERSON, Aligned, FineTuned
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.label_map import GroupedClassifier, LabelMap
from duckrabbit.models.io.folder import (
    BUNDLED,
    CARD,
    FORMAT_VERSION,
    WEIGHTS,
    explained_damage,
    read_card,
    weights_hash,
)

KINDS = (GROUP, PERSON)
Loader = Callable[..., Classifier]
_BASIS = ("mixing", "centre", "projection")
_CURE = "Restore the whole folder that `duckrabbit align` wrote, or run it again."


def write_group(folder: Path, group: Aligned, networks: Sequence[Classifier]) -> None:
    """Write a new folder. `networks` are the base model and the panel, as they were loaded."""
    folder.mkdir(parents=True)
    network, card = group.network, dict(group.card)
    card["labels"] = {"ids": group.labels.ids, "names": group.labels.names}
    card["networks"] = [_kept(each, folder, f"network-{n}") for n, each in enumerate(networks, 1)]
    if isinstance(network, GroupNet):
        card["taps"] = [[tap.module, tap.grid] for tap in network.senses.base.taps]
        weights = dict(network.named_buffers(recurse=False)) | network.basis.state_dict()
    else:
        weights = network.state_dict()
    _write(folder, card | {"sha256": weights_hash(group)}, weights)


def write_person(folder: Path, person: Aligned, group: Path) -> None:
    """Write a new folder, for a person whose group is in the folder `group`."""
    folder.mkdir(parents=True)
    network = person.network
    if isinstance(network, IndivNet):
        weights = {"mean": network.mean, "variance": network.variance}
    else:
        weights = network.state_dict() if person.card["personal"] else {}
    _write(
        folder, person.card | {"group": Path(os.path.relpath(group, folder)).as_posix()}, weights
    )


def read_aligned(folder: Path, load: Loader) -> Aligned:
    """Load a group or a person. `load` gives the model of a MODEL text and an image `shape`."""
    card = read_card(folder)
    with explained_damage(folder, _CURE):
        weights = load_file(folder / WEIGHTS)
        return (_group if card["kind"] == GROUP else _person)(folder, card, weights, load)


def _group(folder: Path, card: dict[str, Any], weights: dict[str, Tensor], load: Loader) -> Aligned:
    base, *panel = (_recalled(entry, folder, load) for entry in card["networks"])
    labels = Labels(tuple(card["labels"]["ids"]), tuple(card["labels"]["names"]))
    network: GroupNet | FineTuned
    if "taps" in card:
        senses = Senses(base, panel, labels.ids, [Tap(*tap) for tap in card["taps"]])
        people = Posterior(weights["people_mean"], weights["people_variance"])
        basis = Basis(*(weights[name] for name in _BASIS))
        network = GroupNet(senses, basis, weights["weights"], people)
    else:
        network = FineTuned(base, labels)
        network.load_state_dict(weights)
    group = Aligned(network, labels, base, card)
    if weights_hash(group) != card["sha256"]:
        raise UserError(f"The weights in {folder} are not those that were fitted. {_CURE}")
    return group


def _person(
    folder: Path, card: dict[str, Any], weights: dict[str, Tensor], load: Loader
) -> Aligned:
    place = folder.resolve() / card["group"]
    if not (place / CARD).is_file() or read_card(place).get("sha256") != card["group_sha256"]:
        raise UserError(
            f"{folder} holds only what is one person's own, and their group's model is not in "
            f"{os.path.normpath(place)}. Keep `group` and `participants` together."
        )
    group = _group(place, read_card(place), load_file(place / WEIGHTS), load)
    network = group.network
    if isinstance(network, GroupNet):
        network = IndivNet(network, Posterior(weights["mean"], weights["variance"]))
    elif weights:
        network = copy.deepcopy(network)
        network.load_state_dict(weights)
    return Aligned(network, group.labels, group, card)


def _write(folder: Path, card: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
    plain = torch.contiguous_format
    (folder / WEIGHTS).write_bytes(
        save({key: value.cpu().clone(memory_format=plain) for key, value in weights.items()})
    )
    write_json(folder / CARD, {"format_version": FORMAT_VERSION, **card})


def _kept(model: Classifier, folder: Path, name: str) -> dict[str, Any]:
    """Copy a network that has a folder, since a later release may bundle other weights."""
    entry: dict[str, Any] = {"name": model.name, "source": model.source, "shape": list(model.shape)}
    if isinstance(model, GroupedClassifier):
        entry["label_map"] = model.label_map.stored()
    if model.source and (home := BUNDLED / model.source).is_dir():
        (folder / name).mkdir()
        for part in (home / CARD, home / WEIGHTS, *filter(Path.is_dir, home.glob("network-*"))):
            (shutil.copytree if part.is_dir() else shutil.copyfile)(part, folder / name / part.name)
        entry["folder"] = name
    return entry | {"weights_sha256": weights_hash(model)}


def _recalled(entry: Mapping[str, Any], folder: Path, load: Loader) -> Classifier:
    source = str(folder / Path(entry["folder"]).name) if "folder" in entry else entry["source"]
    start = f"The model in {folder} rests on {entry['name']}"
    if source is None:
        raise UserError(f"{start}, which was never saved. Give `align` it as file.py:function.")
    # A folder from elsewhere must not get code that came with it run.
    file = Path(source.rpartition(":")[0])
    whole = folder.resolve().parent
    if file.suffix == ".py" and (file != file.resolve() or file.is_relative_to(whole)):
        raise UserError(f"{start}, but may not ask for {file} to be run. Run `align` again.")
    try:
        model = load(source, shape=entry["shape"])
    except UserError as error:
        raise UserError(f"{start}, which no longer loads: {error}") from None
    if weights_hash(model) != entry["weights_sha256"]:
        raise UserError(f"{start}, whose weights have changed. Restore them, or run `align` again.")
    model.name = entry["name"]
    return (
        GroupedClassifier(model, LabelMap(**entry["label_map"])) if "label_map" in entry else model
    )
