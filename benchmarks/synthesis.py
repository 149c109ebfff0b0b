"""Speed, memory and quality of `duckrabbit synth` over all digit pairs, on the default settings.

Each set is made by the real command in a process of its own, so times include starting Python,
rejected attempts and writing the set. The sets stay in benchmarks/out: look at them.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from judges import load_judges, votes
from published import time_published

import duckrabbit as dr
from duckrabbit.analysis.inference.intervals import exact_interval
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES, outcome
from duckrabbit.datasets.mnist import read_mnist
from duckrabbit.stimuli.measures import count_strokes, distances, nearest_distance

OUT = Path(__file__).parent / "out"
CONTROVERSIAL = ("controversial", "--model", "digits/vgg", "--model", "digits/mlp")
# A child's peak memory starts from its parent's, so a small process starts the command.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def synth(
    name: str, arguments: tuple[str, ...], count: int, seed: int
) -> tuple[dr.StimulusSet, dict]:
    """Make a set with the real command. Return it, and what it cost to make."""
    folder = OUT / name
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "duckrabbit", "synth", *arguments, "--out", str(folder)]
    command += ["--count", str(count), "--seed", str(seed)]
    started = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]))
    seconds = time.perf_counter() - started
    made = dr.open_set(folder)
    return made, {
        "wanted": count,
        "accepted": len(made),
        "attempts": sum(record["attempts"] for record in made.info["targets"]),
        "seconds_per_accepted": seconds / len(made),
        "peak_mb": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }


def quality(made: dr.StimulusSet, judges: list[dr.Classifier], train: np.ndarray) -> dict:
    """Return the judges' outcomes, and how far each image is from its nearest neighbours."""
    images, targets = made.images(), made.manifest[["target_a", "target_b"]].to_numpy(int)
    answers = votes(judges, images)
    outcomes = outcome(*((answers == targets[:, [side]]).sum(1) for side in (0, 1)), len(judges))
    counts = {name: int((outcomes == name).sum()) for name in OUTCOMES}
    within_set = []
    for start in range(0, len(images), 1000):
        block = distances(images[start : start + 1000], images)
        np.fill_diagonal(block[:, start:], np.inf)
        within_set.extend(block.min(1))
    return {
        **{name: count / len(images) for name, count in counts.items()},
        "ci": {name: exact_interval(count, len(images)) for name, count in counts.items()},
        "one_stroke": float((count_strokes(images) == 1).mean()),
        "distance_within": low_percentiles(np.array(within_set)),
        "distance_to_training": low_percentiles(nearest_distance(images, train)),
    }


def low_percentiles(nearest: np.ndarray) -> dict:
    return dict(
        zip(("min", "p1", "median"), np.percentile(nearest, [0, 1, 50]).tolist(), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, required=True, help="a folder of MNIST's IDX files")
    parser.add_argument("--count", type=int, default=900)
    parser.add_argument("--seed", type=int, default=2025)
    parser.add_argument(
        "--panel", dest="draw", default="report", help="names a training run of the judges"
    )
    options = parser.parse_args()

    train, test = (read_mnist(options.mnist, part) for part in ("train", "test"))
    judges = load_judges(train, options.draw)
    published = time_published()
    results = {
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "judge_accuracy": (votes(judges, test.images) == test.classes[:, None]).mean(0).tolist(),
        "real_digits": {
            "one_stroke": float((count_strokes(test.images) == 1).mean()),
            "distance_to_training": low_percentiles(nearest_distance(test.images, train.images)),
        },
        "published": published,
    }
    for name, arguments in (
        ("boundary", ("boundary",)),
        ("boundary-any-strokes", ("boundary", "--any-strokes")),
        ("controversial", CONTROVERSIAL),
        ("controversial-any-strokes", (*CONTROVERSIAL, "--any-strokes")),
    ):
        made, cost = synth(name, arguments, options.count, options.seed)
        ratio = published["seconds_per_image"] / cost["seconds_per_accepted"]
        results[name] = {**cost, "times_faster": ratio, **quality(made, judges, train.images)}
    (OUT / "synthesis.json").write_text(json.dumps(results, indent=2))
    report(results)


def report(results: dict) -> None:
    real = results["real_digits"]
    print(f"\nPublished configuration: {results['published']['seconds_per_image']:.2f} s an image")
    print(f"Real test digits: one stroke {real['one_stroke']:.1%}; to training digits", end=" ")
    print(" ".join(f"{key} {value:.3f}" for key, value in real["distance_to_training"].items()))
    for name, row in results.items():
        if isinstance(row, dict) and "times_faster" in row:
            print(
                f"{name}: {row['accepted']}/{row['wanted']} from {row['attempts']} attempts, "
                f"{1000 * row['seconds_per_accepted']:.1f} ms each, {row['times_faster']:.0f}× "
                f"faster, {row['peak_mb']:.0f} MB\n  success {row['success']:.1%}, failure "
                f"{row['failure']:.1%}, one stroke {row['one_stroke']:.1%}, closest pair "
                f"{row['distance_within']['min']:.3f}, closest training digit "
                f"{row['distance_to_training']['min']:.3f}"
            )


if __name__ == "__main__":
    main()
