"""Group commit: whatever arrives during one flush to the disk shares the next one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sql

from duckrabbit.collect.db.engine import Access, transaction

T = TypeVar("T")
Given = TypeVarTuple("Given")
LARGEST_GROUP = 256
GATHER_S = 0.025
"""In a crowd, transactions begin at least this far apart: each costs as much as several answers."""


class Refused(Exception):
    """A request that cannot be granted. A job raises it only before it has written anything."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True)
class _Job:
    access: Access
    work: Callable[[sql.Connection], Any]
    done: asyncio.Future[Any]
    owner: str


class Committer:
    """Runs all of a process's database work in turn, a group of jobs to a transaction."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine, self._thread = engine, ThreadPoolExecutor(1, "database")
        self._waiting: list[_Job] = []
        self._running: asyncio.Task[None] | None = None

    async def run(
        self, access: Access, work: Callable[[sql.Connection, *Given], T], *given: *Given
    ) -> T:
        """Return `work(db, *given)`, but only once its transaction is on the disk."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        owner = given[0] if given and isinstance(given[0], str) else ""
        self._waiting.append(_Job(access, lambda db: work(db, *given), done, owner))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._drain())
        return await done

    def close(self) -> None:
        """Wait for the transaction in hand."""
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while group := self._waiting[:LARGEST_GROUP]:
            del self._waiting[:LARGEST_GROUP]
            # Two workers that locked the same participants in opposite orders would deadlock.
            group.sort(key=lambda job: job.owner)
            began = loop.time()
            results = await self._commit(group)
            for job, result in zip(group, results, strict=True):
                if job.done.cancelled():
                    continue
                if isinstance(result, Exception):
                    job.done.set_exception(result)
                else:
                    job.done.set_result(result)
            if len(group) > 1:
                await asyncio.sleep(began + GATHER_S - loop.time())

    async def _commit(self, group: list[_Job]) -> list[Any]:
        try:
            return await self._transact(group)
        except Exception as error:
            # A full disk or a lost connection fails all alike. Anything else is one job's own
            # fault, which must not cost the others their turn.
            if len(group) == 1 or isinstance(error, sql.exc.OperationalError):
                return [error] * len(group)
        return [(await self._commit([job]))[0] for job in group]

    async def _transact(self, group: list[_Job]) -> list[Any]:
        """Only what may wait goes to the thread.

        SQLite's statements never do, and there each would queue for the interpreter's lock.
        """
        aside: Any = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        block = transaction(self._engine, max(job.access for job in group))
        db = await aside(block.__enter__)
        try:
            if self._engine.name == "sqlite":
                results = _attempt_all(group, db)
            else:
                results = await aside(_attempt_all, group, db)
        except Exception as error:
            await aside(block.__exit__, type(error), error, error.__traceback__)
            raise
        await aside(block.__exit__, None, None, None)
        return results


def _attempt_all(group: list[_Job], db: sql.Connection) -> list[Any]:
    return [_attempt(job, db) for job in group]


def _attempt(job: _Job, db: sql.Connection) -> Any:
    try:
        return job.work(db)
    except Refused as refusal:
        return refusal
