"""Group commit: requests that arrive at about the same time share one transaction.

Waiting for the disk is the slow part of storing an answer. While one transaction is being flushed
to the disk, new requests queue up, and all of them go into the next transaction. No request gets
its reply before its transaction is on the disk.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sql

from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.errors import RequestError

T = TypeVar("T")
Args = TypeVarTuple("Args")
LARGEST_GROUP = 256
"""The most operations that share one transaction."""
BUSY_INTERVAL_S = 0.025
"""When the server is busy, transactions begin at least this far apart. That makes the groups
larger, which saves CPU time: a transaction itself costs as much as storing several answers."""


@dataclass(frozen=True)
class _Operation:
    """One request's work on the database."""

    access: Access
    work: Callable[[sql.Connection], Any]
    result: asyncio.Future[Any]
    lock_order: str
    """The token or the participant that the work is about, or "" if there is none."""


class GroupCommitter:
    """Runs all of a server process's database work, one group of operations to a transaction."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine, self._thread = engine, ThreadPoolExecutor(1, "database")
        self._queue: list[_Operation] = []
        self._queue_task: asyncio.Task[None] | None = None

    async def run(
        self, access: Access, work: Callable[[sql.Connection, *Args], T], *args: *Args
    ) -> T:
        """Return `work(db, *args)`, but only once its transaction is on the disk.

        Work on one participant's data takes their token or id as the first of `args`.
        """
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        lock_order = args[0] if args and isinstance(args[0], str) else ""
        self._queue.append(_Operation(access, lambda db: work(db, *args), result, lock_order))
        if self._queue_task is None or self._queue_task.done():
            self._queue_task = asyncio.create_task(self._empty_queue())
        return await result

    def close(self) -> None:
        """Wait for whatever the database thread is doing, and end that thread."""
        self._thread.shutdown()

    async def _empty_queue(self) -> None:
        loop = asyncio.get_running_loop()
        while group := self._queue[:LARGEST_GROUP]:
            del self._queue[:LARGEST_GROUP]
            # Two workers that locked the same participants in opposite orders would deadlock.
            group.sort(key=lambda operation: operation.lock_order)
            began = loop.time()
            outcomes = await self._commit(group)
            for operation, outcome in zip(group, outcomes, strict=True):
                if operation.result.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    operation.result.set_exception(outcome)
                else:
                    operation.result.set_result(outcome)
            if len(group) > 1:
                await asyncio.sleep(began + BUSY_INTERVAL_S - loop.time())

    async def _commit(self, group: list[_Operation]) -> list[Any]:
        """Return each operation's result, or the exception that it raised."""
        try:
            return await self._run_in_one_transaction(group)
        except Exception as error:
            # A full disk or a lost connection would make every operation fail again.
            if len(group) == 1 or isinstance(error, sql.exc.OperationalError):
                return [error] * len(group)
        # Any other error comes from one operation. Run each alone, so that only that one fails.
        return [(await self._commit([operation]))[0] for operation in group]

    async def _run_in_one_transaction(self, group: list[_Operation]) -> list[Any]:
        """Begin, run the operations and commit. Only steps that can block go to the thread.

        Beginning can wait for a lock, and committing waits for the disk. PostgreSQL's statements
        wait for the network. SQLite's statements wait for nothing, and they would be slower on
        the thread, where each must wait for Python's global interpreter lock.
        """
        on_thread: Any = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        context = transaction(self._engine, max(operation.access for operation in group))
        db = await on_thread(context.__enter__)
        try:
            if self._engine.name == "sqlite":
                outcomes = _run_all(group, db)
            else:
                outcomes = await on_thread(_run_all, group, db)
        except Exception as error:
            await on_thread(context.__exit__, type(error), error, error.__traceback__)
            raise
        await on_thread(context.__exit__, None, None, None)
        return outcomes


def _run_all(group: list[_Operation], db: sql.Connection) -> list[Any]:
    return [_run_one(operation, db) for operation in group]


def _run_one(operation: _Operation, db: sql.Connection) -> Any:
    try:
        return operation.work(db)
    except RequestError as error:
        # It has written nothing, so the rest of its group can go on.
        return error
