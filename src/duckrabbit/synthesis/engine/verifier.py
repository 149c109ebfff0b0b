"""The one verifier: round to 8 bits, write the PNG, read it back, score it, accept or reject."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from duckrabbit.core.io.files import sha256_of
from duckrabbit.models.base.classifier import to_images
from duckrabbit.models.device_wrapper import cpu_original
from duckrabbit.models.load import describe_model
from duckrabbit.stimuli.images import Images, image_id, read_png, write_png
from duckrabbit.stimuli.scores import Scores
from duckrabbit.stimuli.stimulus_set import COMPANIONS, FILES, IMAGES, REQUIRED
from duckrabbit.stimuli.write import finish_set
from duckrabbit.synthesis.base.criterion import OWN_LABELS, Judgement
from duckrabbit.synthesis.base.method import Method, Proposal
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.engine.near_duplicates import NearCopies

_COLUMNS = (*REQUIRED, "guiding_model", "machine_label", "machine_p", "p_a", "p_b", "realism")
Row = dict[str, Any]


class Verifier:
    """Builds a set in `folder` from proposals. Nothing else puts a made image into a set.

    It scores on the CPU in full precision, wherever the proposals were made.
    """

    def __init__(self, folder: Path, name: str, method: Method[Any], most: int) -> None:
        rule = method.criterion()
        surrogate = None if rule.surrogate is None else cpu_original(rule.surrogate)
        criterion = replace(rule, models=list(map(cpu_original, rule.models)), surrogate=surrogate)
        self._records: dict[str, list[object]] = {}
        self._folder, self._name, self._method, self._criterion = folder, name, method, criterion
        self._rows: list[Row] = []
        self._owners: list[int] = []
        self._ids: set[str] = set()
        # Room for the `most` stimuli at once: arrays that grew would fragment the heap.
        self._scores = [np.empty((most, len(model.labels))) for model in criterion.models]
        self._copies = NearCopies(method.settings.min_distance, most, method.job.shape)
        (folder / IMAGES).mkdir()

    def __len__(self) -> int:
        return len(self._rows)

    def submit(self, proposals: Sequence[Proposal], attempts: Sequence[Attempt]) -> None:
        """Judge one proposal for each attempt, and book the verdict on the attempt's quota."""
        offered = []
        for proposal, attempt in zip(proposals, attempts, strict=True):
            for name, record in proposal.records.items():
                self._records.setdefault(name, []).append(record)
            if not proposal.failure:
                offered.append((proposal, attempt))
            elif attempt.quota.open:
                attempt.quota.record(proposal.failure)
        if offered:
            self._judge(offered)

    def finish(self, quotas: Sequence[Quota], info: Mapping[str, Any]) -> None:
        """Write the tables, in the order of the `quotas`, the sheet and set.json."""
        place = {id(quota): index for index, quota in enumerate(quotas)}
        order = np.argsort([place[owner] for owner in self._owners], kind="stable")
        columns = dict.fromkeys([*_COLUMNS, *(name for row in self._rows for name in row)])
        # As objects, so that a column of whole numbers with gaps is not written as decimals.
        manifest = pd.DataFrame([self._rows[i] for i in order], columns=list(columns), dtype=object)
        manifest = manifest.astype(dict.fromkeys(_COLUMNS[-4:], float))
        scores = [
            Scores(describe_model(model), model.labels, stored[order])
            for model, stored in zip(self._criterion.models, self._scores, strict=True)
        ]
        about = {"method": self._name, **info, **self._records}
        finish_set(self._folder, manifest, scores, about | {"acceptance": self._criterion.stored()})

    def _judge(self, offered: Sequence[tuple[Proposal, Attempt]]) -> None:
        rows = [
            {"target_a": attempt.quota.pair[0], "target_b": attempt.quota.pair[1]}
            | self._method.columns(attempt)
            | dict(picture.columns)
            for proposal, attempt in offered
            for picture in proposal.images
        ]
        pixels = torch.stack([p.pixels for proposal, _ in offered for p in proposal.images])
        paths = [self._folder / f"proposal-{number}.png" for number in range(len(rows))]
        for path, image in zip(paths, to_images(pixels.nan_to_num()), strict=True):
            write_png(path, image)
        images = np.stack([read_png(path) for path in paths])
        pairs = [(str(row["target_a"]), str(row["target_b"])) for row in rows]
        shunned = [[str(row.get(column, "")) for column in OWN_LABELS] for row in rows]
        judged = self._criterion.judge(images, pairs, shunned)
        edges = list(accumulate((len(proposal.images) for proposal, _ in offered), initial=0))
        near, within = self._copies.among(images[edges[:-1]])
        for n, ((proposal, attempt), (start, end)) in enumerate(
            zip(offered, pairwise(edges), strict=True)
        ):
            # Earlier proposals in this batch may have filled the target already.
            if not attempt.quota.open:
                continue
            tested = [i for i in range(start, end) if rows[i].get("variant") not in COMPANIONS]
            ids = {image_id(images[i]) for i in tested}
            copy = near[n] or len(ids - self._ids) < len(tested)
            fault = next((judged.faults[i] for i in tested if judged.faults[i]), "")
            fault = fault or self._method.check(attempt, images[start:end])
            fault = fault or ("near_copy" if copy else "")
            attempt.quota.record(fault)
            if fault:
                continue
            self._copies.add(images[start])
            near |= within[n]
            family = {"family": image_id(images[start])} if end - start > 1 else {}
            for i in range(start, end):
                self._keep(paths[i], images[i], rows[i] | family, judged, i, attempt.quota)
            for name, content in proposal.files.items():
                (self._folder / FILES / name).parent.mkdir(parents=True, exist_ok=True)
                (self._folder / FILES / name).write_bytes(content)
        for path in paths:
            path.unlink(missing_ok=True)

    def _keep(
        self, path: Path, image: Images, row: Row, judged: Judgement, n: int, quota: Quota
    ) -> None:
        stimulus = image_id(image)
        if stimulus in self._ids:  # One original can go with several stimuli.
            return
        for m, scores in enumerate(judged.probabilities):
            if len(self) == len(self._scores[m]):
                self._scores[m] = np.concatenate([self._scores[m]] * 2)
            self._scores[m][len(self)] = scores[n]
        criterion, file = self._criterion, f"{IMAGES}/{stimulus}.png"
        sides = dict.fromkeys(
            " + ".join(criterion.models[m].name for m in side)
            for side in (criterion.side_a, criterion.side_b)
            if side
        )
        self._ids.add(stimulus)
        self._owners.append(id(quota))
        self._rows.append(
            row
            | {
                "id": stimulus,
                "file": file,
                "sha256": sha256_of(path.rename(self._folder / file)),
                "method": self._name,
                "guiding_model": " vs ".join(sides),
                "machine_label": judged.machine_label[n],
                "machine_p": judged.confidence[n],
                "p_a": judged.p_a[n],
                "p_b": judged.p_b[n],
                "realism": judged.realism[n],
            }
        )
