"""Independent runs of MAP-Elites. Each gives one image of every class that still wants one."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count as numbers
from typing import Any

import numpy as np

from duckrabbit.core.seeds import derive_seed
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.measures import nearest_distance
from duckrabbit.synthesis.base.job import Job
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Targets, resolve_classes, split_evenly
from duckrabbit.synthesis.methods.evolve.archive import Archive
from duckrabbit.synthesis.methods.evolve.cppn import Cppn
from duckrabbit.synthesis.methods.evolve.direct import Direct
from duckrabbit.synthesis.methods.evolve.map_elites import Cells, Encoding, map_elites
from duckrabbit.synthesis.methods.evolve.settings import EvolveSettings
from duckrabbit.synthesis.methods.search import with_defaults

ENCODINGS: dict[str, type[Cppn | Direct]] = {"cppn": Cppn, "direct": Direct}
_SMALL = {"generations": 1000, "population": 200, "goal": 0.9999, "threshold": 0.99}
_LARGE = {"generations": 200, "population": 24, "goal": 0.99, "threshold": 0.5}
# Among so many pixels the direct encoding gains slowly, and a higher bar would leave nothing.
_LARGE_DIRECT = {"threshold": 0.1}
_ANY, _CURVE_POINTS = "", 20


@dataclass
class _Order(Quota):
    """What one class wants of one encoding, and what the runs have brought it."""

    encoding: str = ""
    found: list[tuple[Images, dict[str, object]]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @property
    def missing(self) -> int:
        return self.wanted - len(self.found)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"encoding": self.encoding}


class EvolveMethod(Method[EvolveSettings]):
    needs_gradients = False
    in_shards = False

    def __init__(self, job: Job[EvolveSettings]) -> None:
        large = _LARGE if job.settings.encoding == "cppn" else _LARGE | _LARGE_DIRECT
        filled = with_defaults(job, _SMALL, large)
        threshold, goal = filled.settings.threshold or 0.0, filled.settings.goal or 0.0
        # A default threshold gives way to a lower goal, and any goal to a higher threshold.
        self._threshold = min(threshold, goal) if job.settings.threshold is None else threshold
        self._goal = max(goal, self._threshold)
        settings = replace(filled.settings, threshold=self._threshold, goal=self._goal)
        super().__init__(replace(job, settings=settings))
        self._places = {label: cell for cell, label in enumerate(job.model.labels.ids)}
        self._orders: list[_Order] = []
        self._runs: list[dict[str, Any]] = []

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        """With no targets and fewer images than classes, take the classes that do best."""
        settings, classes = self.settings, resolve_classes(targets, self.job.model)
        names = list(ENCODINGS) if settings.encoding == "both" else [settings.encoding]
        total = count or len(classes) * len(names)
        for number, name in enumerate(names):
            share = (total + len(names) - 1 - number) // len(names)
            aims = [_ANY] if targets is None and share < len(classes) else classes
            for pair, wanted in split_evenly(
                share, [(aim, "") for aim in aims], self.job.seed
            ).items():
                self._orders.append(_Order(pair, wanted, settings.patience, encoding=name))
        return list(self._orders)

    def prepare(self, wanted: Mapping[str, int]) -> None:
        for name in ENCODINGS:
            orders = [order for order in self._orders if order.encoding == name]
            planned = max((order.wanted for order in orders if order.pair[0] != _ANY), default=1)
            for run in numbers():
                waiting = [o for o in orders if o.missing and len(o.faults) < o.patience]
                if not waiting:
                    break
                self._run(name, run, waiting)
                # Where most is still missing, the cure is more generations, not more runs.
                if run + 1 >= planned and sum(o.missing - len(o.found) for o in orders) >= 0:
                    break
        for order in self._orders:
            order.patience = max(1, len(order.faults))

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        return [self._hand_out(attempt.quota, attempt.number) for attempt in attempts]

    def info(self) -> dict[str, Any]:
        return {"runs": self._runs}

    @staticmethod
    def _hand_out(order: Quota, number: int) -> Proposal:
        assert isinstance(order, _Order)
        if number >= len(order.found):
            return Proposal(failure=order.faults[-1] if order.faults else "confidence")
        image, columns = order.found[number]
        return Proposal([ProposedImage(to_pixels(image[None])[0], columns)])

    def _run(self, name: str, run: int, orders: list[_Order]) -> None:
        job, encoding = self.job, ENCODINGS[name](self.job.shape)
        archive = self._evolve(name, run, encoding, orders)
        passing = archive.above(self._threshold)
        for order in orders:
            for cell in self._cells(order, archive):
                image = encoding.draw(archive.elites[cell])
                if not passing[cell] or self._is_copy(image):
                    order.faults.append("near_copy" if passing[cell] else "confidence")
                    continue
                columns = {"target_a": job.model.labels.ids[cell], "encoding": name, "run": run + 1}
                order.found.append((image, columns | {"evaluations": int(archive.born[cell])}))
                order.faults.clear()
        rows = np.unique(np.geomspace(1, archive.generation, _CURVE_POINTS).round().astype(int))
        keys = ("evaluations", "median", "percentile_99", "best")
        self._runs.append(
            {
                "encoding": name,
                "run": run + 1,
                "generations": archive.generation,
                "evaluations": archive.evaluations,
                "confidence": [dict(zip(keys, archive.history[n - 1], strict=True)) for n in rows],
            }
        )

    def _evolve(self, name: str, run: int, encoding: Encoding, orders: list[_Order]) -> Archive:
        job, most = self.job, self.settings.generations or 1
        path = job.resume / f"{name}-{run + 1}.npz"
        archive = Archive.load(path) if path.exists() else Archive.empty(len(job.model.labels))
        seed, unfinished = derive_seed(job.seed, name, run), partial(self._unfinished, orders)
        generations = map_elites(
            archive, job.model, encoding, unfinished, self.settings.population or 1, seed
        )
        task, saved = f"{name}, run {run + 1}", time.monotonic()
        for _ in generations:
            if time.monotonic() - saved >= self.settings.checkpoint_seconds:
                archive.save(path)
                saved = time.monotonic()
            job.progress(task, archive.generation, most)
            there = archive.above(self._goal)[self._aimed_at(orders, archive)]
            job.progress(f"{task}, classes at the goal", int(there.sum()), len(there))
        archive.save(path)
        job.progress(task, most, most)
        return archive

    def _unfinished(self, orders: list[_Order], archive: Archive) -> Cells:
        if archive.generation >= (self.settings.generations or 1):
            return np.empty(0, np.intp)
        cells = self._aimed_at(orders, archive)
        return cells[~archive.above(self._goal)[cells]]

    def _aimed_at(self, orders: list[_Order], archive: Archive) -> Cells:
        return np.concatenate([self._cells(order, archive) for order in orders])

    def _cells(self, order: _Order, archive: Archive) -> Cells:
        """Return the cells from which an order takes its images."""
        if order.pair[0] != _ANY:
            return np.array([self._places[order.pair[0]]])
        taken = [self._places[str(columns["target_a"])] for _, columns in order.found]
        best = np.argsort(-archive.confidence - archive.is_top, kind="stable")
        return best[~np.isin(best, taken)][: order.missing]

    def _is_copy(self, image: Images) -> bool:
        kept = [image for order in self._orders for image, _ in order.found]
        return bool(kept) and bool(
            nearest_distance(image[None], np.stack(kept))[0] < self.settings.min_distance
        )
