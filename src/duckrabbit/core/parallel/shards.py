"""Long work, cut into shards that each have a seed and are each done once, here or on a cluster."""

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

    A result is made of JSON values, NumPy arrays and bytes, and must depend on nothing but the
    item, the seed and the settings for which `resumable` holds the folder. Without a `cluster`,
    `threads` shards run at once. With one, `work` travels with every shard, so keep it small;
    but a worker unpickles it once, so it can load its models in a cached property.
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
        """Yield the result of each (name, item) in order. Items are drawn as there is room.

        The name decides the seed. A shard whose result is in the folder is not run again.
        """
        coming, due, running = iter(shards), deque[str](), set[str]()
        while True:
            while len(running) < self._pool.room() and (shard := next(coming, None)):
                name, item = shard
                due.append(name)
                if not self._has(name):
                    self._pool.start(name, item, derive_seed(self._seed, "shard", name))
                    running.add(name)
            if not due:
                return
            if due[0] in running:
                running.difference_update(self._pool.finished())
            else:
                yield unpack(self._path(due.popleft()).read_bytes())

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.zip"

    def _has(self, name: str) -> bool:
        try:
            unpack(self._path(name).read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        return True

    def _keep(self, name: str, packed: bytes) -> None:
        with new_file(self._path(name), overwrite=True) as scratch, scratch.open("wb") as file:
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
