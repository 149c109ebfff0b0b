"""Independent runs of MAP-Elites. Each gives one image of every class that still needs one."""

import time
from collections.abc import Sequence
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
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage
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
# With so many pixels the direct encoding improves slowly, and a higher threshold would reject all.
_LARGE_DIRECT = {"threshold": 0.1}
# As a target: whichever classes do best.
_ANY_CLASS = ""
# The points of each run's learning curve in set.json.
_CURVE_POINTS = 20


@dataclass
class _EvolveQuota(Quota):
    """The quota of one class under one encoding, with the images that the runs have `found`.

    `failed_runs` holds the cause of each failure since the last success.
    """

    encoding: str = ""
    found: list[tuple[Images, dict[str, object]]] = field(default_factory=list)
    failed_runs: list[str] = field(default_factory=list)

    @property
    def missing(self) -> int:
        return self.wanted - len(self.found)

    def proposal(self, number: int) -> Proposal:
        """Propose the found image with this index, or if there is none, the last failure."""
        if number >= len(self.found):
            return Proposal(failure=self.failed_runs[-1] if self.failed_runs else "confidence")
        image, columns = self.found[number]
        return Proposal([ProposedImage(to_pixels(image[None])[0], columns)])

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"encoding": self.encoding}


class EvolveMethod(Method[EvolveSettings]):
    """Evolves fooling images without gradients. All classes share a run, so it has no shards."""

    needs_gradients = False
    in_shards = False

    def __init__(self, job: Job[EvolveSettings]) -> None:
        large = _LARGE if job.settings.encoding == "cppn" else _LARGE | _LARGE_DIRECT
        filled = with_defaults(job, _SMALL, large)
        threshold, goal = filled.settings.threshold or 0.0, filled.settings.goal or 0.0
        # The goal cannot be under the threshold. A default threshold is lowered to the goal,
        # and otherwise the goal is raised to the threshold.
        self._threshold = min(threshold, goal) if job.settings.threshold is None else threshold
        self._goal = max(goal, self._threshold)
        settings = replace(filled.settings, threshold=self._threshold, goal=self._goal)
        super().__init__(replace(job, settings=settings))
        self._cell_of_class = {label: cell for cell, label in enumerate(job.model.labels.ids)}
        self._quotas: list[_EvolveQuota] = []
        self._runs: list[dict[str, Any]] = []

    def plan(self, targets: Targets | None, count: int | None) -> list[Quota]:
        """With no targets and fewer images than classes, take the classes that do best."""
        settings, classes = self.settings, resolve_classes(targets, self.job.model)
        names = list(ENCODINGS) if settings.encoding == "both" else [settings.encoding]
        total = count or len(classes) * len(names)
        for number, name in enumerate(names):
            share = (total + len(names) - 1 - number) // len(names)
            class_ids = [_ANY_CLASS] if targets is None and share < len(classes) else classes
            for pair, wanted in split_evenly(
                share, [(class_id, "") for class_id in class_ids], self.job.seed
            ).items():
                self._quotas.append(_EvolveQuota(pair, wanted, settings.patience, encoding=name))
        return list(self._quotas)

    def prepare(self) -> None:
        """Do all the evolving: run after run, until each quota has its images or is given up."""
        for name in ENCODINGS:
            quotas = [quota for quota in self._quotas if quota.encoding == name]
            runs_needed = max((q.wanted for q in quotas if q.targets[0] != _ANY_CLASS), default=1)
            for run in numbers():
                waiting = [q for q in quotas if q.missing and len(q.failed_runs) < q.patience]
                if not waiting:
                    break
                self._run(name, run, waiting)
                # Stop if half the images or more are still missing: that takes more generations,
                # not more runs.
                if run + 1 >= runs_needed and sum(q.missing - len(q.found) for q in quotas) >= 0:
                    break
        # Each failed run is then counted as one rejected attempt.
        for quota in self._quotas:
            quota.patience = max(1, len(quota.failed_runs))

    def propose(self, attempts: Sequence[Attempt]) -> list[Proposal]:
        """Hand over, one for each attempt, the images that `prepare` has found."""
        return [self._quotas[attempt.quota].proposal(attempt.number) for attempt in attempts]

    def info(self) -> dict[str, Any]:
        return {"runs": self._runs}

    def _run(self, name: str, run: int, quotas: list[_EvolveQuota]) -> None:
        """Do one run under the encoding `name`, and give each quota its elite if that passes."""
        job, encoding = self.job, ENCODINGS[name](self.job.shape)
        archive = self._evolve(name, run, encoding, quotas)
        passing = archive.above(self._threshold)
        for quota in quotas:
            for cell in self._cells(quota, archive):
                image = encoding.draw(archive.elites[cell])
                if not passing[cell] or self._is_copy(image):
                    quota.failed_runs.append("near_copy" if passing[cell] else "confidence")
                    continue
                columns = {"target_a": job.model.labels.ids[cell], "encoding": name, "run": run + 1}
                quota.found.append((image, columns | {"evaluations": int(archive.born[cell])}))
                quota.failed_runs.clear()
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

    def _evolve(
        self, name: str, run: int, encoding: Encoding, quotas: list[_EvolveQuota]
    ) -> Archive:
        """Evolve an archive, going on from its checkpoint if there is one."""
        job, most = self.job, self.settings.generations or 1
        path = job.resume / f"{name}-{run + 1}.npz"
        archive = Archive.load(path) if path.exists() else Archive.empty(len(job.model.labels))
        seed, unfinished = derive_seed(job.seed, name, run), partial(self._unfinished, quotas)
        generations = map_elites(
            archive, job.model, encoding, unfinished, self.settings.population or 1, seed
        )
        task, saved = f"{name}, run {run + 1}", time.monotonic()
        for _ in generations:
            if time.monotonic() - saved >= self.settings.checkpoint_seconds:
                archive.save(path)
                saved = time.monotonic()
            job.progress(task, archive.generation, most)
            at_goal = archive.above(self._goal)[self._aimed_at(quotas, archive)]
            job.progress(f"{task}, classes at the goal", int(at_goal.sum()), len(at_goal))
        archive.save(path)
        job.progress(task, most, most)
        return archive

    def _unfinished(self, quotas: list[_EvolveQuota], archive: Archive) -> Cells:
        if archive.generation >= (self.settings.generations or 1):
            return np.empty(0, np.intp)
        cells = self._aimed_at(quotas, archive)
        return cells[~archive.above(self._goal)[cells]]

    def _aimed_at(self, quotas: list[_EvolveQuota], archive: Archive) -> Cells:
        return np.concatenate([self._cells(quota, archive) for quota in quotas])

    def _cells(self, quota: _EvolveQuota, archive: Archive) -> Cells:
        """Return the cells of the archive from which a quota takes its images."""
        if quota.targets[0] != _ANY_CLASS:
            return np.array([self._cell_of_class[quota.targets[0]]])
        taken = [self._cell_of_class[str(columns["target_a"])] for _, columns in quota.found]
        best = np.argsort(-archive.confidence - archive.is_top, kind="stable")
        return best[~np.isin(best, taken)][: quota.missing]

    def _is_copy(self, image: Images) -> bool:
        kept = [image for quota in self._quotas for image, _ in quota.found]
        return bool(kept) and bool(
            nearest_distance(image[None], np.stack(kept))[0] < self.settings.min_distance
        )
