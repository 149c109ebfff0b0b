"""Writing the folder of an alignment: the models, results.json, the tables and the report."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from duckrabbit.alignment.data.dataset import AlignmentData
from duckrabbit.alignment.data.split import PARTS
from duckrabbit.core.arguments import as_flags
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.json_files import write_json
from duckrabbit.core.labels import Labels
from duckrabbit.models.aligned.folder import write_group, write_person
from duckrabbit.models.aligned.model import GROUP, PERSON, AlignedClassifier
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.io.folder import weights_hash
from duckrabbit.report.alignment import write_alignment_report

PARTICIPANTS, RESULTS = "participants", "results.json"
_LONGEST_NAME = 80
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$')
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class ModelWriter:
    """Writes the group's model into `folder` at once, and each person's when it is added.

    `networks` are the base model and the panel. `card` goes into the group's model.json.
    """

    def __init__(
        self,
        folder: Path,
        group_network: nn.Module,
        labels: Labels,
        networks: Sequence[Classifier],
        card: Mapping[str, Any],
    ) -> None:
        self.folder, self._used_names = folder, set[str]()
        self._group = AlignedClassifier(group_network, labels, networks[0], {"kind": GROUP, **card})
        self._person_card = {key: card[key] for key in ("method", "simulated")}
        self._person_card |= {"kind": PERSON, "group_sha256": weights_hash(self._group)}
        write_group(folder / GROUP, self._group, networks)

    def add_person(
        self, name: str, network: nn.Module, n_trials: int, personal: bool = True
    ) -> str:
        """Write a person's model, and return its path relative to `folder`.

        It is not `personal` if the person had too few answers, and so gets the group's model.
        """
        card = self._person_card | {"participant": name, "n_trials": n_trials, "personal": personal}
        path = f"{PARTICIPANTS}/{self._folder_name(name)}"
        person = AlignedClassifier(network, self._group.labels, self._group, card)
        write_person(self.folder / path, person, self.folder / GROUP)
        return path

    def _folder_name(self, participant: str) -> str:
        """Return the id, changed only where a file system would refuse it or confuse two ids."""
        safe = _UNSAFE_IN_NAME.sub("_", participant[:_LONGEST_NAME])
        if _RESERVED_ON_WINDOWS.fullmatch(safe):
            safe = f"_{safe}"
        name, number = safe, 1
        while name.casefold() in self._used_names:
            number += 1
            name = f"{safe}~{number}"
        self._used_names.add(name.casefold())
        return name


def write_results(
    folder: Path, results: Mapping[str, Any], data: AlignmentData, by_image: pd.DataFrame
) -> None:
    """Write results.json, the tables and the report. Their notes use command-line flags."""
    results = {**results, "notes": [as_flags(note) for note in results["notes"]]}
    write_json(folder / RESULTS, results)
    (tables := folder / "tables").mkdir()
    part = np.array(PARTS)[data.part[data.choices.image].numpy()]
    split = data.rows[["stimulus"]].assign(part=part).drop_duplicates().sort_values("stimulus")
    people = pd.json_normalize(
        [{"participant": name, **own} for name, own in results["participants"].items()], sep="_"
    ).drop(columns="nll_gain_ci", errors="ignore")
    kind = data.rows["kind"].iloc[0]
    for name, table in {"split": split, "participants": people, "images": by_image}.items():
        if len(table):
            write_table(tables / f"{name}.csv", table.assign(kind=kind))
    write_alignment_report(folder, results, by_image)
