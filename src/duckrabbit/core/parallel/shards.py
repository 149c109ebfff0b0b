"""Long work, cut into independent pieces called shards, which run here or on a cluster.

Each shard's result is stored as it arrives, so a run that is stopped loses only those under way.
"""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from duckrabbit.core.io.files import new_file
from duckrabbit.core.parallel.cluster import Cluster, Scheduler
from duckrabbit.core.parallel.pools import OwnThread, Pool, Threads, Work
from duckrabbit.core.parallel.serialise import unpack
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.seeds import derive_seed


def run_shards(
    work: Work,
    items: Sequence[Any],
    folder: Path,
    *,
    seed: int = 0,
    cluster: Scheduler | None = None,
    threads: int = 1,
    task: str = "shards",
    progress: Progress = silent,
) -> list[Any]:
    """Return `work(item, its seed)` for each item, in order. See `Shards`.

    Shards are known by `task` and number, so several tasks can share a folder:

        with resumable(folder, settings):
            write_output(run_shards(work, items, folder, seed=seed, cluster=address))
    """
    results: list[Any] = []
    progress(task, 0, len(items))
    stem = "".join(letter if letter.isalnum() else "-" for letter in task)
    with Shards(work, folder, seed=seed, cluster=cluster, threads=threads) as shards:
        for result in shards.map((f"{stem}-{n:05}", item) for n, item in enumerate(items)):
            results.append(result)
            progress(task, len(results), len(items))
    return results


class Shards:
    """Runs `work(item, seed)` on shards, and keeps each result in `folder` as it arrives.

    A shard is a name and an item, and its name decides its seed. A shard whose result is in the
    folder already is not run again. A result is made of JSON values, NumPy arrays and bytes. It
    must depend only on the item, the seed, and the settings that were given to `resumable`.

    Without a `cluster`, `threads` shards run at once. With one, `work` is sent with every shard,
    so keep it small. A worker unpickles it only once, so it can load its models on first use.
    """

    def __init__(
        self,
        work: Work,
        folder: Path,
        *,
        seed: int = 0,
        cluster: Scheduler | None = None,
        threads: int = 1,
    ) -> None:
        self._folder, self._seed = folder, seed
        self._seen, self._running = set[str](), set[str]()
        self._pool: Pool
        if cluster is not None:
            self._pool = Cluster(work, self._keep, cluster)
        elif threads > 1:
            self._pool = Threads(work, self._keep, threads)
        else:
            self._pool = OwnThread(work, self._keep)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def map(self, shards: Iterable[tuple[str, Any]]) -> Iterator[Any]:
        """Yield the result of each (name, item) in order. Items are drawn as there is room."""
        coming, due = iter(shards), deque[str]()
        while True:
            due.extend(self._start_next(coming))
            if not due:
                return
            if due[0] in self._running:
                self._running.difference_update(self._pool.finished())
            else:
                yield self._result(due.popleft())

    def first_result(self, shards: Iterable[tuple[str, Any]]) -> Any:
        """Wait for the result of the first (name, item), and meanwhile start those after it.

        This suits a caller that decides, after each result, which shards it still needs.
        """
        coming = iter(shards)
        first, item = next(coming)
        self._start(first, item)
        while first in self._running:
            self._start_next(coming)
            self._running.difference_update(self._pool.finished())
        # Keep the workers busy while the caller is busy with this result.
        self._start_next(coming)
        return self._result(first)

    def _start_next(self, coming: Iterator[tuple[str, Any]]) -> list[str]:
        """Draw and start shards until the pool has no more room, and return their names."""
        names = []
        while len(self._running) < self._pool.room() and (shard := next(coming, None)):
            self._start(*shard)
            names.append(shard[0])
        return names

    def _start(self, name: str, item: Any) -> None:
        """Start a shard, unless it has been started, or an earlier run has stored its result."""
        if name not in self._seen and not self._is_stored(name):
            self._pool.start(name, item, derive_seed(self._seed, "shard", name))
            self._running.add(name)
        self._seen.add(name)

    def _result(self, name: str) -> Any:
        return unpack(self._path(name).read_bytes())

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.zip"

    def _is_stored(self, name: str) -> bool:
        """Say whether a shard's result is on disk. A damaged one counts as missing."""
        try:
            self._result(name)
        except (FileNotFoundError, ValueError):
            return False
        return True

    def _keep(self, name: str, packed: bytes) -> None:
        with new_file(self._path(name), overwrite=True) as scratch, scratch.open("wb") as file:
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
