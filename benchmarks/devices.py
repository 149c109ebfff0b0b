"""Every method, training and alignment on a GPU, against the same call on this machine's CPU.

Each set is verified afterwards on the CPU, so a device that computes wrongly fails here.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import torch

import duckrabbit as dr
from duckrabbit.datasets.sample import typical_digits


def synthesised(method, **options):
    def work(device):
        made = dr.synthesize(method, device=device, **options)
        wanted, accepted = (
            sum(target[key] for target in made.info["targets"]) for key in ("wanted", "accepted")
        )
        assert made.info["devices"] == [torch.device(device).type]
        return lambda: f"{accepted} of {wanted} accepted, {len(dr.verify_set(made))} verified"

    return work


def trained_classifier(device):
    figures = dr.train_classifier(typical_digits(100), effort=0.3, device=device)
    return lambda: f"held-out accuracy {figures['accuracy']:.2f}"


def trained_prior(device):
    dr.train_prior(typical_digits(50), effort=0.05, device=device)
    return lambda: "trained"


def aligned(trials, method, device):
    results = dr.align(trials, model="digits/lenet", method=method, device=device).results
    return lambda: f"individual NLL {results['individual']['nll']:.3f}"


def cases(model, photos, out):
    pool = dr.synthesize("boundary", out / "pool", count=180, device="cpu")
    trials = dr.simulate(dr.init_study("bam-labels", out / "study", stimuli=pool), 6)
    large = {"models": model, "count": 16}
    return {
        "boundary, 900 digits": synthesised("boundary", count=900),
        "controversial, 90 digits": synthesised(
            "controversial", models=["digits/vgg", "digits/mlp"], count=90
        ),
        "jsma, 50 digits": synthesised("jsma", models="digits/lenet", count=50),
        "noise, 64 images": synthesised("noise", models=model, count=64),
        "perturb, 64 photographs": synthesised("perturb", models=model, count=64, images=photos),
        "patch, 4 photographs": synthesised("patch", models=model, count=4, images=photos),
        "evolve, 20 generations": synthesised(
            "evolve", **large, settings={"generations": 20, "threshold": 0}
        ),
        "object, 150 steps": synthesised(
            "object",
            models=model,
            count=1,
            settings={"steps": 150, "threshold": 0, "min_fooled": 0, "patience": 1},
        ),
        "train classifier": trained_classifier,
        "train prior": trained_prior,
        "align, shrunk": partial(aligned, trials, "shrunk"),
        "align, paper": partial(aligned, trials, "paper"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of 64 or more")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out" / "devices")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    arguments = parser.parse_args()
    print(f"torch {torch.__version__}, {torch.get_num_threads()} CPU threads", flush=True)
    # The first call on a device loads its libraries, which no later call pays for.
    dr.synthesize("noise", models=arguments.model, count=1, device=arguments.device)
    for name, work in cases(arguments.model, arguments.photos, arguments.out).items():
        if arguments.only not in name:
            continue
        seconds, outcomes = [], []
        for device in (arguments.device, "cpu"):
            start = time.perf_counter()
            outcome = work(device)
            seconds.append(time.perf_counter() - start)
            outcomes.append(f"{device} {seconds[-1]:.1f} s, {outcome()}")
        print(f"{name}: {seconds[1] / seconds[0]:.1f}x. {'; '.join(outcomes)}", flush=True)


if __name__ == "__main__":
    main()
