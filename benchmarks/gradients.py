"""`noise` and `perturb` against foolbox and torchattacks: success on saved files, and time.

    pip install --no-deps foolbox eagerpy torchattacks && pip install gitpython requests
    python benchmarks/gradients.py --photos FOLDER

Everyone gets the same loaded network, frozen and channels-last, and the same targets. Our time is
the whole of `synthesize`: trying the model, writing and scoring the files, and drawing the sheet.
A peer's is its attack, and reading, saving and scoring its images.
Time is the CPU time of one thread, which other work moves less than it does the clock.
"""

import argparse
import contextlib
import json
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

import duckrabbit as dr
from duckrabbit.datasets.sample import sample_digits
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.stimuli.convert import convert_image, list_images
from duckrabbit.stimuli.images import read_png, write_png
from duckrabbit.synthesis.base.allocation import class_quotas
from duckrabbit.synthesis.base.quota import next_attempts
from duckrabbit.synthesis.base.source_images import SourceImages
from duckrabbit.synthesis.gradients.pgd import random_pixels

with warnings.catch_warnings(action="ignore"):
    import foolbox
    import torchattacks

OUT = Path(__file__).parent / "out" / "gradients"
RESNET, STEPS = "timm/resnet18.a1_in1k", 50


def by_foolbox(model, pixels, targets, *, norm, epsilon, size, steps, momentum):
    if momentum:
        kind = partial(foolbox.attacks.LinfMomentumIterativeFastGradientMethod, momentum=momentum)
    else:
        kind = foolbox.attacks.LinfPGD if norm == "linf" else foolbox.attacks.L2PGD
    attack = kind(abs_stepsize=size, steps=steps, random_start=False)
    goal = foolbox.criteria.TargetedMisclassification(targets)
    return attack.run(foolbox.PyTorchModel(model, (0, 1)), pixels, goal, epsilon=epsilon)


def by_torchattacks(model, pixels, targets, *, norm, epsilon, size, steps, momentum):
    if momentum:
        attack = torchattacks.MIFGSM(model, epsilon, size, steps, decay=momentum)
    else:
        kind = torchattacks.PGD if norm == "linf" else torchattacks.PGDL2
        attack = kind(model, epsilon, size, steps, random_start=False)
    attack.set_mode_targeted_by_label(quiet=True)
    with model.register_forward_pre_hook(contiguous_gradient):
        return attack(pixels.contiguous(), targets)


def contiguous_gradient(_model, inputs):
    """torchattacks' L2 attack fails on the gradient of a channels-last network."""
    inputs[0].register_hook(torch.Tensor.contiguous)


PEERS = {"foolbox": by_foolbox, "torchattacks": by_torchattacks}


class AllPassed(Exception):
    pass


@dataclass
class Case:
    """One task, as the peers get it."""

    model: dr.Classifier
    read: Callable[[], torch.Tensor]
    targets: torch.Tensor
    norm: str
    epsilon: float
    threshold: float
    batch: int

    def __post_init__(self):
        self.pixels = self.read()

    def passing(self, chances, targets):
        top = chances.max(1)
        return (top.indices == targets) & (top.values > self.threshold)

    def from_file_to_file(self, peer, size, steps, momentum):
        """Count successes. A peer may pass even if rounding takes it over an L2 budget."""
        saved = []
        self.read()
        with tempfile.TemporaryDirectory(dir=OUT) as folder:
            for n, image in enumerate(to_images(self.attack(peer, size, steps, momentum))):
                write_png(Path(folder, f"{n}.png"), image)
                saved.append(read_png(Path(folder, f"{n}.png")))
        chances = torch.from_numpy(self.model.probabilities(np.stack(saved)))
        return int(self.passing(chances, self.targets).sum())

    def attack(self, peer: Callable, size, steps, momentum, rows=slice(None)):
        pixels, targets = self.pixels[rows], self.targets[rows]
        options = {"norm": self.norm, "epsilon": self.epsilon / 255, "size": size / 255}
        batches = zip(pixels.split(self.batch), targets.split(self.batch), strict=True)
        return torch.cat(
            [peer(self.model, *b, **options, steps=steps, momentum=momentum) for b in batches]
        )

    def best_step_count(self, size, momentum, most):
        """Watch one long attack; return its highest success, and the fewest steps that give it."""
        counts = np.zeros(most + 1, int)
        for start in range(0, len(self.pixels), self.batch):
            rows, seen = slice(start, start + self.batch), []

            def watch(_model, _pixels, logits, rows=rows, seen=seen):
                passed = self.passing(logits.softmax(1), self.targets[rows])
                seen.append(int(passed.sum()))
                if passed.all():
                    raise AllPassed

            with self.model.register_forward_hook(watch), contextlib.suppress(AllPassed):
                self.attack(by_torchattacks, size, most + 1, momentum, rows)
            counts += np.pad(seen, (0, most + 1 - len(seen)), "edge")
        return int(counts.max()), int(counts.argmax())


def peers_at_their_best(case, sizes, momentum):
    """Choose the step size and count on these very images, and then time each peer with them."""
    best = (0, -STEPS, sizes[0])
    for size in sizes:
        most = -best[1] if best[0] == len(case.pixels) else STEPS
        success, steps = case.best_step_count(size, momentum, most)
        best = max(best, (success, -steps, size))
    success, fewest, size = best
    for name, peer in PEERS.items():
        # Rounding, or an image that slips back, can cost a step or two more than was watched.
        for steps in range(-fewest, min(-fewest + 3, STEPS) + 1):
            seconds, passed = timed(partial(case.from_file_to_file, peer, size, steps, momentum))
            if passed == success or success < len(case.pixels):
                break
        rule = f"{steps} steps of {size:g}" + (f", momentum {momentum}" if momentum else "")
        yield {"by": name, "rule": rule, "passed": passed, "seconds": seconds}


def compare(name, case, ours, sizes, momenta):
    seconds, made = timed(partial(ours, OUT / name, models=case.model))
    rows = [{"by": "duckrabbit", "rule": "defaults", "passed": len(made), "seconds": seconds}]
    dr.verify_set(made.folder)
    print(f"\n{name}: {len(case.pixels)} images", flush=True)
    for momentum in momenta if case.norm == "linf" else (0,):
        rows += peers_at_their_best(case, sizes, momentum)
    for row in rows:
        row["times_ours"] = row["seconds"] / seconds
        line = "  {by:<13}{passed:>4} passed {seconds:7.2f} s {times_ours:6.2f} x  {rule}"
        print(line.format(**row), flush=True)
    return rows


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def planned(model, count, sources, seed):
    """Return the attempts that `synthesize` will make, so that the peers get the same."""
    quotas = class_quotas(model.labels.ids, count, sources, 1, seed)
    attempts = next_attempts(quotas, sum(quota.wanted for quota in quotas), seed, 0)
    return attempts, torch.tensor([model.labels.ids.index(a.target) for a in attempts])


def noise(name, model, count, seed, momenta):
    attempts, targets = planned(model, count, SourceImages.none(model), seed)
    seeds = [attempt.seed for attempt in attempts]
    case = Case(
        model, lambda: random_pixels(seeds, model.shape) / 255, targets, "linf", 255, 0.99, batch=8
    )
    return compare(
        name, case, partial(dr.synthesize, "noise", count=count, seed=seed), (6, 4, 8), momenta
    )


def perturb(name, model, folder, norm, epsilon, seed, momenta):
    sources = SourceImages.in_folder(folder, model)
    attempts, targets = planned(model, None, sources, seed)

    def read():
        files = [folder / attempt.source for attempt in attempts]
        return to_pixels(np.stack([convert_image(f, model.shape, model.framing) for f in files]))

    case = Case(model, read, targets, norm, epsilon, 0, batch=8 if model.shape[0] == 3 else 256)
    settings = {"norm": norm, "epsilon": epsilon, "steps": STEPS}
    ours = partial(dr.synthesize, "perturb", images=folder, settings=settings, seed=seed)
    return compare(name, case, ours, [epsilon / n for n in (2, 4, 8)], momenta)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=Path, required=True, help="a folder of photographs")
    parser.add_argument("--count", type=int, default=32, help="images a case on ResNet-18")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--momentum", action="store_true", help="time the peers' MI-FGSM too")
    options = parser.parse_args()
    torch.set_num_threads(1)
    shutil.rmtree(OUT, ignore_errors=True)
    (photos := OUT / "photos").mkdir(parents=True)
    (digits := OUT / "digits").mkdir()
    random, seed = np.random.default_rng(options.seed), options.seed
    for n, name in enumerate(random.permutation(list_images(options.photos))[: options.count]):
        shutil.copyfile(options.photos / name, photos / f"{n}{Path(name).suffix}")
    for n, image in enumerate(random.permutation(sample_digits().images)[:500]):
        write_png(digits / f"{n}.png", image)
    resnet, lenet = dr.load_model(RESNET), dr.load_model("digits/lenet")
    cases = {
        "noise-resnet18": (noise, resnet, options.count),
        "perturb-lenet-linf-40": (perturb, lenet, digits, "linf", 40),
        "perturb-lenet-l2-510": (perturb, lenet, digits, "l2", 510),
        "perturb-resnet18-linf-8": (perturb, resnet, photos, "linf", 8),
        "perturb-resnet18-l2-765": (perturb, resnet, photos, "l2", 765),
    }
    results = {
        name: run(name, *arguments, seed, (0, 0.5) if options.momentum else (0,))
        for name, (run, *arguments) in cases.items()
        if options.only in name
    }
    (OUT / "results.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
