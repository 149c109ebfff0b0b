"""Who runs the shards on this machine: the calling thread, or a few others."""

import ctypes
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from duckrabbit.core.interrupt import uninterrupted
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
        """Wait a moment for results, and name the shards newly kept; or raise a shard's error."""

    def close(self) -> None:
        """Drop whatever is under way."""


class OwnThread:
    """One shard at a time, where Ctrl-C and a debugger reach it."""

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
    """Several shards at once, for work that lets go of the interpreter's lock."""

    def __init__(self, work: Work, keep: Keep, count: int) -> None:
        self._work, self._keep, self._closed = work, keep, False
        self._waiting: queue.SimpleQueue[tuple[str, Any, int] | None] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[str | BaseException] = queue.SimpleQueue()
        self._lock, self._busy = threading.Lock(), set[int]()
        self._threads = [threading.Thread(target=self._serve, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def room(self) -> int:
        return 2 * len(self._threads)

    def start(self, name: str, item: Any, seed: int) -> None:
        self._waiting.put((name, item, seed))

    def finished(self) -> list[str]:
        try:
            ended = self._ended.get(timeout=1)  # On Windows, Ctrl-C cannot end an endless wait.
        except queue.Empty:
            return []
        if isinstance(ended, BaseException):
            raise ended
        return [ended]

    def close(self) -> None:
        with uninterrupted():
            with self._lock:
                self._closed = True
                # A shard may take minutes, so each thread gets what Ctrl-C gives the main one.
                for ident in self._busy:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(ident), ctypes.py_object(KeyboardInterrupt)
                    )
            for _ in self._threads:
                self._waiting.put(None)
            for thread in self._threads:
                thread.join()

    def _serve(self) -> None:
        with suppress(KeyboardInterrupt):
            while shard := self._waiting.get():
                name, item, seed = shard
                try:
                    self._keep(name, pack(self._stoppably(item, seed)))
                    self._ended.put(name)
                except BaseException as error:
                    self._ended.put(error)
                    return

    def _stoppably(self, item: Any, seed: int) -> Any:
        with self._lock:
            if self._closed:
                raise KeyboardInterrupt
            self._busy.add(threading.get_ident())
        try:
            return self._work(item, seed)
        finally:
            with self._lock:
                self._busy.discard(threading.get_ident())
