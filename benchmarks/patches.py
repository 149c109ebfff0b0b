"""`patch` on ResNet-18: the share of image–target pairs above 75%, with 2% of the pixels.

Each photograph gets one try for each seed, toward a random class. Confidence and changed pixels
are measured again on the saved files. Time is the CPU time of one thread.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import torch

import duckrabbit as dr
from duckrabbit.analysis.inference.intervals import exact_interval
from duckrabbit.synthesis.base.source_images import SourceImages

OUT = Path(__file__).parent / "out" / "patches"


def count_successes(name: str, model: dr.Classifier, photos: Path, **options) -> np.ndarray:
    """Make one set, and return its successes, its tries and its seconds."""
    started = time.process_time()
    made = dr.synthesize("patch", OUT / name, models=model, images=photos, **options)
    seconds = time.process_time() - started
    sources, passed = SourceImages.in_folder(photos, model), 0
    for row, image in zip(made.manifest.itertuples(), made.images(), strict=True):
        confidence = model.probabilities(image[None])[0, model.labels.ids.index(row.target_a)]
        passed += confidence > 0.75 and (image != sources[row.source]).any(2).mean() <= 0.02
    tries = sum(target["attempts"] for target in made.info["targets"])
    failed = [each for each in made.info["targets"] if each["accepted"] < each["attempts"]]
    names = "; ".join(made.label_names()[each["target_a"]] for each in failed)
    print(
        f"{name}: {passed} of {tries}, {seconds:.0f} s; failed for: {names or 'none'}", flush=True
    )
    return np.array([passed, tries, seconds])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of photographs")
    parser.add_argument("--rounds", type=int, default=3, help="how many seeds to run")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--transferable", type=int, default=1, help="targets, one patch each")
    parser.add_argument("--precision", default="auto", choices=["auto", "full", "bfloat16"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    shutil.rmtree(OUT, ignore_errors=True)
    model = dr.load_model("timm/resnet18.a1_in1k")
    settings = {"precision": options.precision}
    if options.rounds:
        passed, tries, seconds = sum(
            count_successes(f"seed-{n}", model, options.photos, seed=n, settings=settings)
            for n in range(options.seed, options.seed + options.rounds)
        )
        low, high = exact_interval(int(passed), int(tries))
        print(
            f"One image each: {passed / tries:.1%} of {tries:.0f} pairs (95% interval {low:.0%} to "
            f"{high:.0%}; target: 90%), {seconds / tries:.1f} s a pair",
            flush=True,
        )
    for target in np.random.default_rng(0).choice(model.labels.ids, options.transferable).tolist():
        name, settings = f"transferable-{target}", settings | {"transferable": True}
        count_successes(name, model, options.photos, targets=target, settings=settings)


if __name__ == "__main__":
    main()
