"""Measure `evolve`: the time to ten digits at 99.99%, and its progress on ResNet-18.

Time is the CPU time of one thread. It covers the whole of `synthesize`, with its checkpoints,
files and contact sheet, but not the loading of the model.
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import torch

import duckrabbit as dr
from duckrabbit.synthesis.methods.evolve.archive import Archive

OUT = Path(__file__).parent / "out" / "evolution"
ENCODINGS = ("cppn", "direct")


def digits(seeds: int) -> None:
    """Evolve an image of each digit for LeNet, with each encoding and seed."""
    model = dr.load_model("digits/lenet")
    for encoding in ENCODINGS:
        for seed in range(seeds):
            folder, started = OUT / f"digits-{encoding}-{seed}", time.process_time()
            settings = {"encoding": encoding}
            made = dr.synthesize("evolve", folder, models=model, settings=settings, seed=seed)
            targets = made.manifest.target_a.astype(int)
            confidence = model.probabilities(made.images())[np.arange(len(made)), targets]
            print(
                f"LeNet, {encoding}, seed {seed}: {(confidence >= 0.9999).sum()} of 10 at 99.99% "
                f"after {sum(run['generations'] for run in made.info['runs'])} generations, "
                f"{time.process_time() - started:.1f} s",
                flush=True,
            )


def imagenet(encoding: str, generations: int) -> None:
    """Evolve images of the eight easiest classes, as `synth evolve --count 8` does."""
    model = dr.load_model("timm/resnet18.a1_in1k")
    # Start times are negative and end times positive, so their sum is the time in the network.
    forward_times = []
    model.network.register_forward_pre_hook(lambda *_: forward_times.append(-time.process_time()))
    model.network.register_forward_hook(lambda *_: forward_times.append(time.process_time()))
    settings = {"encoding": encoding, "generations": generations, "threshold": 0}
    resume_folder, started = OUT / f"{encoding}.resume", time.process_time()
    made = dr.synthesize(
        "evolve", OUT / encoding, models=model, count=8, settings=settings, resume=resume_folder
    )
    seconds, run = time.process_time() - started, made.info["runs"][0]
    evaluations = sum(each["evaluations"] for each in made.info["runs"])
    forward_share = sum(forward_times) / seconds
    print(
        f"ResNet-18, {encoding}: {forward_share:.1%} of {seconds:.0f} s in the forward "
        f"pass, {1000 * seconds / evaluations:.0f} ms an evaluation"
    )
    for point in run["confidence"]:
        print(
            "  after {evaluations:6.0f}: best class {best:.3f}, tenth best {percentile_99:.3f}, "
            "median {median:.5f}".format(**point)
        )
    archive, names = Archive.load(resume_folder / f"{encoding}-1.npz"), made.label_names()
    print("  classes above", {level: int(archive.above(level).sum()) for level in (0.5, 0.9, 0.99)})
    for row in made.manifest.itertuples():
        print(f"  {names[row.target_a]} {row.p_a:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="digit runs of each encoding")
    parser.add_argument("--cppn", type=int, default=200, help="generations on ResNet-18")
    parser.add_argument("--direct", type=int, default=200, help="generations on ResNet-18")
    options = parser.parse_args()
    torch.set_num_threads(1)
    shutil.rmtree(OUT, ignore_errors=True)
    digits(options.seeds)
    for encoding in ENCODINGS:
        if generations := getattr(options, encoding):
            imagenet(encoding, generations)


if __name__ == "__main__":
    main()
