"""How `duckrabbit synth boundary` scales: with the count, and with a cluster's workers.

Every set is made by the real command, in a process of its own, so times include starting Python
and writing the set. The cluster is a Dask scheduler and single-thread workers on loopback, which
share this machine's cores with the command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from local_cluster import LocalCluster

OUT = Path(__file__).parent / "out"


def synth(folder: Path, count: int, seed: int, *options: str) -> dict:
    """Make a set in a child process, and return its counts, its times and its peak memory.

    A child's peak memory starts from its parent's, which is why this script imports no torch.
    """
    command = [sys.executable, "-m", "duckrabbit", "synth", "boundary", "--out", str(folder)]
    command += ["--count", str(count), "--seed", str(seed), "--device", "cpu", *options]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    seconds = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(status, command)
    info = json.loads((folder / "set.json").read_text(encoding="utf-8"))
    return {
        "accepted": info["count"],
        "attempts": sum(record["attempts"] for record in info["targets"]),
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)),
    }


def by_count(scratch: Path, count: int, seed: int) -> dict:
    """Compare a set with one that is ten times as large."""
    small, large = (synth(scratch / f"count-{n}", n, seed) for n in (count, 10 * count))
    ratios = {key: round(large[key] / small[key], 2) for key in large}
    return {"small": small, "large": large, "ratios": ratios, "target": "11 at most, same memory"}


def by_workers(scratch: Path, count: int, seed: int) -> dict:
    """Compare one worker with two. Each run gets new workers, so its time includes their start."""
    runs = {}
    for name, workers in (("one", 1), ("two", 2)):
        (scratch / f"dask-{name}").mkdir()
        with LocalCluster(scratch / f"dask-{name}") as cluster:
            cluster.add_workers(workers)
            runs[name] = synth(scratch / name, count, seed, "--cluster", cluster.address)
    one, two = (
        {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        for folder in (scratch / "one", scratch / "two")
    )
    speed_up = round(runs["one"]["seconds"] / runs["two"]["seconds"], 2)
    return {**runs, "same_bytes": one == two, "speed_up": speed_up, "target": "1.7 or more"}


def main() -> None:
    parts = {"count": by_count, "workers": by_workers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--count", type=int, default=2000, help="the large set has ten times this")
    parser.add_argument("--seed", type=int, default=2025)
    options = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory(dir=OUT) as scratch:
            results = json.dumps(parts[name](Path(scratch), options.count, options.seed), indent=2)
        (OUT / f"scale-{name}.json").write_text(results)
        print(results)


if __name__ == "__main__":
    main()
