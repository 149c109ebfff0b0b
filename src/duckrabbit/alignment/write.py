"""The folder that `align` writes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from duckrabbit.alignment.data.dataset import Material
from duckrabbit.alignment.data.split import PARTS
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.labels import Labels
from duckrabbit.models.aligned.folder import write_group, write_person
from duckrabbit.models.aligned.model import GROUP, PERSON, Aligned
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.io.folder import weights_hash
from duckrabbit.report.alignment import write_alignment_report

PARTICIPANTS = "participants"
_LONGEST_NAME = 80
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class Writer:
    """Writes the group's model into `folder`, and then each person's beside it."""

    def __init__(
        self,
        folder: Path,
        network: nn.Module,
        labels: Labels,
        networks: Sequence[Classifier],
        about: Mapping[str, Any],
    ) -> None:
        self.folder, self._taken = folder, set[str]()
        self._group = Aligned(network, labels, networks[0], {"kind": GROUP, **about})
        self._card = {key: about[key] for key in ("method", "simulated")}
        self._card |= {"kind": PERSON, "group_sha256": weights_hash(self._group)}
        write_group(folder / GROUP, self._group, networks)

    def add(self, name: str, network: nn.Module, trials: int, personal: bool = True) -> str:
        """Write a person's model, and return where, relative to the folder."""
        card = self._card | {"participant": name, "n_trials": trials, "personal": personal}
        place = f"{PARTICIPANTS}/{self._free_name(name)}"
        person = Aligned(network, self._group.labels, self._group, card)
        write_person(self.folder / place, person, self.folder / GROUP)
        return place

    def _free_name(self, name: str) -> str:
        """An id is its own folder's name, wherever every system allows that."""
        safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", name[:_LONGEST_NAME])
        chosen = safe = f"_{safe}" if _DEVICE.fullmatch(safe) else safe
        for number in range(2, len(self._taken) + 2):
            chosen = f"{safe}~{number}" if chosen.casefold() in self._taken else chosen
        self._taken.add(chosen.casefold())
        return chosen


def write_results(
    folder: Path, results: Mapping[str, Any], material: Material, by_image: pd.DataFrame
) -> None:
    """Write results.json, the tables and the report."""
    write_json(folder / "results.json", results)
    (tables := folder / "tables").mkdir()
    part = np.array(PARTS)[material.part[material.choices.image].numpy()]
    split = material.rows[["stimulus"]].assign(part=part).drop_duplicates().sort_values("stimulus")
    people = pd.json_normalize(
        [{"participant": name, **own} for name, own in results["participants"].items()], sep="_"
    ).drop(columns="nll_gain_ci", errors="ignore")
    kind = material.rows["kind"].iloc[0]
    for name, table in {"split": split, "participants": people, "images": by_image}.items():
        if len(table):
            write_table(tables / f"{name}.csv", table.assign(kind=kind))
    write_alignment_report(folder, results, by_image)
