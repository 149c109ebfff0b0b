"""The time that `align` takes for 246 simulated observers, by the paper's recipe and by ours.

The table has the size of BAM's data set, variMNIST. A time is that of the whole command, in a
process of its own: starting Python, reading the images, fitting, testing, and writing every model
and the report.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from judges import load_judges
from people import simulated

from duckrabbit.datasets.mnist import read_mnist
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.models.load import load_model
from duckrabbit.models.load_prior import load_prior
from duckrabbit.models.training.bundled.distil import unclear_images
from duckrabbit.stimuli.images import write_png

OUT = Path(__file__).parent / "out" / "alignment_cost"
PEOPLE, TRIALS, IMAGES = 246, 475, 19_943


def write_data(mnist: Path) -> None:
    """Write the images and the trials. Only their number matters, so the images are unguided."""
    train, random = read_mnist(mnist, "train"), np.random.default_rng(0)
    torch.manual_seed(0)
    prior, judge = load_prior("digits/prior"), load_model("digits/mlp")
    images = to_images(unclear_images(prior, to_pixels(train.images), judge, IMAGES))
    (OUT / "images").mkdir(parents=True)
    for number, image in enumerate(images):
        write_png(OUT / "images" / f"s{number}.png", image)
    networks, tables = load_judges(train, "report"), []
    for observer in simulated([networks[n % len(networks)] for n in range(PEOPLE)], 0):
        shown = random.choice(IMAGES, TRIALS, replace=False)
        answers = {"stimulus": [f"s{n}" for n in shown], "response": observer.answer(images[shown])}
        tables.append(pd.DataFrame({"participant": observer.name, "kind": "simulated", **answers}))
    pd.concat(tables).to_csv(OUT / "trials.csv", index=False)


def processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, required=True)
    parser.add_argument("--model", default="digits/lenet")
    parser.add_argument("--methods", nargs="+", default=["shrunk", "paper"])
    options, times = parser.parse_args(), {}
    if not (OUT / "trials.csv").exists():
        write_data(options.mnist)
    for method in options.methods:
        shutil.rmtree(out := OUT / method, ignore_errors=True)
        command = [sys.executable, "-m", "duckrabbit", "align", OUT / "trials.csv", "--out", out]
        command += ["--model", options.model, "--method", method, "--original", options.mnist]
        started = time.perf_counter(), processor_seconds()
        subprocess.run(command, check=True, capture_output=True)
        times[method] = np.subtract((time.perf_counter(), processor_seconds()), started)
        results = json.loads((out / "results.json").read_text())
        size = sum(file.stat().st_size for file in out.glob("participants/*/*")) / PEOPLE
        print(
            f"{method}: {times[method][0]:.0f} s, {times[method][1]:.0f} s of CPU, "
            f"{size / 1e3:.0f} kB a person; accuracy and NLL",
            *(
                f"{results[k]['accuracy']:.3f}/{results[k]['nll']:.3f}"
                for k in ("group", "individual")
            ),
            flush=True,
        )
    if len(times) == 2:
        wall, processor = times["paper"] / times["shrunk"]
        print(
            f"The paper's recipe takes {wall:.1f} times as long, {processor:.1f} by CPU (target 5)."
        )


if __name__ == "__main__":
    main()
