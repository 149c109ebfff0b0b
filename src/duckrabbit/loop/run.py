"""Watching a study until it is stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock, Timeout

from duckrabbit.collect.db import loop_files, schema
from duckrabbit.collect.db.database import prepared
from duckrabbit.collect.db.design_lock import require_same_design, stored_form
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.export.trials import export_trials
from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress, silent
from duckrabbit.design.study import Study, open_study
from duckrabbit.loop.report import finished_pairs, write_outcome
from duckrabbit.loop.worker import Worker, settings_of
from duckrabbit.report.write import REPORT

_POLL_SECONDS, _PAUSE_AFTER_FAULT = 0.3, 3


def run_loop(
    study: str | Path,
    *,
    once: bool = False,
    hurry: bool = False,
    device: str = "auto",
    tell: Callable[[str], None] = print,
    progress: Progress = silent,
) -> Path | None:
    """Run both rounds of a pair study beside `serve`, until Ctrl-C. Return the report, if any.

    With `once`, do what is due now and return. In a `hurry`, pair whoever has finished round one,
    without waiting for `pairs.among` people or for `pairs.gap_minutes`.
    """
    checked = open_study(study)
    settings_of(checked)
    folder = checked.folder / loop_files.LOOP
    with prepared(checked.folder, checked.file.hosting.database) as engine, _alone(folder):
        with transaction(engine, Access.READ) as db:
            require_same_design(db, checked)
        news = _Once(tell)
        worker = Worker(checked, engine, folder, device=device, tell=news, progress=progress)
        tell(worker.population.origin())
        watch = _Watch(checked, engine, worker, news)
        with suppress(KeyboardInterrupt):
            if once:
                watch.step(hurry)
            else:
                tell("Watching the study. Ctrl-C stops this, and it can be started again.")
                watch.forever(hurry)
        return watch.report()


class _Watch:
    def __init__(
        self, study: Study, engine: sql.Engine, worker: Worker, tell: Callable[[str], None]
    ) -> None:
        self._study, self._engine, self._worker, self._tell = study, engine, worker, tell
        self._design, self._reported = stored_form(study), (0, 0)

    def step(self, hurry: bool) -> bool:
        with transaction(self._engine, Access.READ) as db:
            served = db.scalar(sql.select(schema.study.c.design))
        if served != self._design and self._worker.members.everybody():
            raise UserError(
                f"The server runs another design than this loop read from {self._study.folder}. "
                "Start the loop again."
            )
        return self._worker.step(hurry=hurry)

    def forever(self, hurry: bool) -> None:
        while True:
            try:
                if not self.step(hurry):
                    self._report_if_quiet()
                    time.sleep(_POLL_SECONDS)
            except (sql.exc.DBAPIError, OSError) as error:
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                self._tell(f"The database or the disk cannot be used ({cause}). Trying again.")
                time.sleep(_PAUSE_AFTER_FAULT)

    def report(self) -> Path | None:
        everybody = self._worker.members.everybody()
        if not any(member.partner and member.answered for member in everybody):
            return None
        out = self._study.folder / loop_files.LOOP / loop_files.REPORT
        origin = self._worker.population.origin()
        write_outcome(export_trials(self._study.folder), everybody, origin, out)
        return out / REPORT

    def _report_if_quiet(self) -> None:
        """A report takes seconds, in which nobody may be waiting for a batch or a partner."""
        everybody = self._worker.members.everybody()
        state = finished_pairs(everybody), sum(bool(m.withdrawn_at) for m in everybody)
        waiting = any(m.planned and m.lease_until > time.time() for m in everybody)
        if state != self._reported and not waiting:
            self._reported = state
            if report := self.report():
                self._tell(f"{state[0]} pair(s) have finished. Report: {report.resolve().as_uri()}")


class _Once:
    """Passes on a message unless it has just been given, since a fault recurs at every look."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._last = tell, ""

    def __call__(self, message: str) -> None:
        if message != self._last:
            self._tell(message)
        self._last = message


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    try:
        held = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise UserError(f"A loop is running on {folder.parent} already. One is enough.") from None
    with held:
        yield
