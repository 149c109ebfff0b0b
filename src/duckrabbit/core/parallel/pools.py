"""Running shards on this machine: on the calling thread, or on several threads at once."""

import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, Protocol

from duckrabbit.core.interrupt import cancelled_by, uninterrupted
from duckrabbit.core.parallel.serialise import pack

Work = Callable[[Any, int], Any]
"""From a shard's item and its seed to its result, which `pack` must accept."""
Keep = Callable[[str, bytes], None]
"""Stores the packed result of the shard of this name."""


class Pool(Protocol):
    """Runs shards, and keeps each one's result as soon as it can."""

    def room(self) -> int:
        """Return how many shards should be under way at once."""

    def start(self, name: str, item: Any, seed: int) -> None:
        """Put a shard in the queue."""

    def finished(self) -> list[str]:
        """Wait briefly, and return the names of newly stored shards. Raise a shard's error."""

    def close(self) -> None:
        """Cancel whatever is under way."""


class OwnThread:
    """Runs one shard at a time on the calling thread, where Ctrl-C and a debugger reach it."""

    def __init__(self, work: Work, keep: Keep) -> None:
        self._work, self._keep = work, keep
        self._waiting: list[tuple[str, Any, int]] = []

    def room(self) -> int:
        return 1

    def start(self, name: str, item: Any, seed: int) -> None:
        self._waiting.append((name, item, seed))

    def finished(self) -> list[str]:
        name, item, seed = self._waiting.pop(0)
        self._keep(name, pack(self._work(item, seed)))
        return [name]

    def close(self) -> None:
        self._waiting.clear()


class Threads:
    """Several shards at once. Threads suffice, since torch releases the interpreter's lock."""

    def __init__(self, work: Work, keep: Keep, count: int) -> None:
        self._work, self._keep, self._count = work, keep, count
        self._executor = futures.ThreadPoolExecutor(count, thread_name_prefix="duckrabbit")
        self._running: set[futures.Future[str]] = set()
        self._closed = threading.Event()

    def room(self) -> int:
        return 2 * self._count

    def start(self, name: str, item: Any, seed: int) -> None:
        self._running.add(self._executor.submit(self._run, name, item, seed))

    def finished(self) -> list[str]:
        # With a timeout, because on Windows Ctrl-C cannot end an endless wait.
        done, self._running = futures.wait(self._running, 1, futures.FIRST_COMPLETED)
        return [future.result() for future in done]

    def close(self) -> None:
        with uninterrupted():
            self._closed.set()
            self._executor.shutdown(cancel_futures=True)

    def _run(self, name: str, item: Any, seed: int) -> str:
        with cancelled_by(self._closed):
            result = self._work(item, seed)
        self._keep(name, pack(result))
        return name
