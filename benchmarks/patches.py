"""`patch` on ResNet-18: the share of image–target pairs above 75%, with 2% of the pixels.

Each photograph gets one try in each round, toward a seeded class. Confidence and changed pixels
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


def successes(name: str, model: dr.Classifier, photos: Path, **options) -> np.ndarray:
    """Return the successes, the tries and the seconds of one set."""
    started = time.process_time()
    made = dr.synthesize("patch", OUT / name, models=model, images=photos, **options)
    seconds, sources, won = time.process_time() - started, SourceImages.in_folder(photos, model), 0
    for row, image in zip(made.manifest.itertuples(), made.images(), strict=True):
        confidence = model.probabilities(image[None])[0, model.labels.ids.index(row.target_a)]
        won += confidence > 0.75 and (image != sources[row.source]).any(2).mean() <= 0.02
    tries = sum(account["attempts"] for account in made.info["targets"])
    failed = [each for each in made.info["targets"] if each["accepted"] < each["attempts"]]
    names = "; ".join(made.label_names()[each["target_a"]] for each in failed)
    print(f"{name}: {won} of {tries}, {seconds:.0f} s; failed for: {names or 'none'}", flush=True)
    return np.array([won, tries, seconds])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of photographs")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="that of the first round")
    parser.add_argument("--transferable", type=int, default=1, help="targets, one patch each")
    options = parser.parse_args()
    torch.set_num_threads(1)
    shutil.rmtree(OUT, ignore_errors=True)
    model = dr.load_model("timm/resnet18.a1_in1k")
    if options.rounds:
        won, tries, seconds = sum(
            successes(f"seed-{n}", model, options.photos, seed=n)
            for n in range(options.seed, options.seed + options.rounds)
        )
        low, high = exact_interval(int(won), int(tries))
        print(
            f"One image each: {won / tries:.1%} of {tries:.0f} pairs (95% interval {low:.0%} to "
            f"{high:.0%}; target: 90%), {seconds / tries:.1f} s a pair",
            flush=True,
        )
    for target in np.random.default_rng(0).choice(model.labels.ids, options.transferable).tolist():
        name, settings = f"transferable-{target}", {"transferable": True}
        successes(name, model, options.photos, targets=target, settings=settings)


if __name__ == "__main__":
    main()
