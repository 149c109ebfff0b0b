"""`noise` and `perturb` against foolbox and torchattacks: success on saved files, and time.

    pip install --no-deps foolbox eagerpy torchattacks && pip install gitpython requests
    python benchmarks/gradients.py --photos FOLDER

Every run prints what each side was given. The peers' step size, step count and batch size are
tuned on the very images that they are then timed on, and the tuning is not counted. We use our
default settings. The targets are ratios to foolbox's PGD, at no lower success, on a processor
with native bfloat16.
"""

import argparse
import json
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

import duckrabbit as dr
from duckrabbit.datasets.sample import sample_digits
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.models.base.device import CPU, has_native_bfloat16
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
RESNET, MOST_STEPS = "timm/resnet18.a1_in1k", 50
TARGET_RATIOS = {"noise": 4, "perturb": 2}
# The second is the default of both peers.
MOMENTA = (0.5, 1.0)
CONDITIONS = """\
Processor: {native} native bfloat16. Time: {clock} on {threads} thread(s), the least of {repeats}.
Versions: {versions}.
Everyone gets the same loaded network (evaluation mode, frozen weights, channels-last), the same
starting images and targets, and one untimed run first. A success is a saved 8-bit PNG whose target
is on top, and above the threshold, in float32.
Our time is the whole of `synthesize`: testing the model, reading and labelling the images, the
search, saving, scoring, and writing the set with its originals and contact sheet.
A peer's time is reading the images, one call of its attack for each batch, saving and scoring.
It is targeted, has no random start, and may exceed an L2 budget by rounding. It gets its fastest
batch size, and the step size, momentum and fewest steps (up to {steps}) that succeed most."""


@dataclass(frozen=True)
class Task:
    """What the peers must do. `read` returns the images; `epsilon` is in grey levels."""

    model: dr.Classifier
    read: Callable[[], torch.Tensor]
    targets: torch.Tensor
    norm: str
    epsilon: float
    threshold: float
    step_sizes: tuple[float, ...]

    def count_passes(self, probs, targets):
        top = probs.max(1)
        return int(((top.indices == targets) & (top.values > self.threshold)).sum())


@dataclass(frozen=True)
class PeerSetting:
    """How a peer runs. `step_size` is in grey levels, and no `momentum` means plain PGD."""

    batch_size: int
    step_size: float
    momentum: float
    steps: int
    autocast: bool = False

    def __str__(self):
        momentum = f", momentum {self.momentum:g}" if self.momentum else ""
        return (
            f"{self.steps} steps of {self.step_size:g}{momentum}, batches of {self.batch_size}, "
            + ("bfloat16 autocast" if self.autocast else "float32")
        )


def by_foolbox(task, setting, pixels, targets):
    attacks, linf = foolbox.attacks, task.norm == "linf"
    kind = attacks.LinfPGD if linf else attacks.L2PGD
    if setting.momentum:
        kind = attacks.MIFGSM if linf else attacks.L2MomentumIterativeFastGradientMethod
        kind = partial(kind, momentum=setting.momentum)
    attack = kind(abs_stepsize=setting.step_size / 255, steps=setting.steps, random_start=False)
    goal = foolbox.criteria.TargetedMisclassification(targets)
    model = foolbox.PyTorchModel(task.model, (0, 1), device=CPU)
    with torch.autocast("cpu", torch.bfloat16, enabled=setting.autocast):
        return attack.run(model, pixels, goal, epsilon=task.epsilon / 255)


def by_torchattacks(task, setting, pixels, targets):
    arguments = task.model, task.epsilon / 255, setting.step_size / 255, setting.steps
    if setting.momentum:
        attack = torchattacks.MIFGSM(*arguments, decay=setting.momentum)
    else:
        kind = torchattacks.PGD if task.norm == "linf" else torchattacks.PGDL2
        attack = kind(*arguments, random_start=False)
    attack.set_mode_targeted_by_label(quiet=True)
    with task.model.register_forward_pre_hook(contiguous_gradient):
        return attack(pixels.contiguous(), targets)


def contiguous_gradient(_model, inputs):
    """torchattacks' L2 attack fails on the gradient of a channels-last network."""
    inputs[0].register_hook(torch.Tensor.contiguous)


def run_peer(peer, task, setting):
    """Read the images, attack them, save them and score the files. Return the successes."""
    size, saved = setting.batch_size, []
    batches = zip(task.read().split(size), task.targets.split(size), strict=True)
    attacked = torch.cat([peer(task, setting, *batch) for batch in batches])
    with tempfile.TemporaryDirectory(dir=OUT) as folder:
        for n, image in enumerate(to_images(attacked)):
            write_png(Path(folder, f"{n}.png"), image)
            saved.append(read_png(Path(folder, f"{n}.png")))
    probs = torch.from_numpy(task.model.probabilities(np.stack(saved)))
    return task.count_passes(probs, task.targets)


def fastest_batch_size(task):
    """Time one step of foolbox in each of several batch sizes."""
    pixels, seconds = task.read(), {}
    for size in (1, 2, 4, 8, 16) if task.model.shape[0] == 3 else (64, 128, 256, 512):
        batch = pixels[:size], task.targets[:size]
        step = partial(by_foolbox, task, PeerSetting(size, 1, 0, 1), *batch)
        seconds[len(batch[0])] = min(timed(step)[0] for _ in range(2)) / len(batch[0])
    return min(seconds, key=seconds.get)


class AllPassed(Exception):
    """Ends a watched attack early."""


def successes_by_step(peer, task, setting):
    """Watch one attack, and return how many images pass after 0, 1, ... `setting.steps` steps.

    To save time, a batch is stopped once all of it passes, and is then assumed to stay so.
    """
    counts, size = np.zeros(setting.steps + 1, int), max(8, setting.batch_size)
    for pixels, targets in zip(task.read().split(size), task.targets.split(size), strict=True):
        passes = []

        def watch(_model, _pixels, logits, targets=targets, passes=passes):
            passes.append(task.count_passes(logits.softmax(1), targets))
            if passes[-1] == len(targets):
                raise AllPassed

        with task.model.register_forward_hook(watch), suppress(AllPassed):
            peer(task, replace(setting, steps=setting.steps + 1), pixels, targets)
        counts += np.pad(passes, (0, len(counts) - len(passes)), "edge")
    return counts


def best_setting(peer, task, batch_size, momenta, threads):
    """Return the setting with the highest success in the fewest steps, and that success.

    Each step size is tried with the first momentum, and then each other momentum with the best.
    """
    best, most = PeerSetting(batch_size, task.step_sizes[0], momenta[0], MOST_STEPS), -1
    changes = [{"step_size": size} for size in task.step_sizes]
    with using_threads(threads):
        for change in changes + [{"momentum": momentum} for momentum in momenta[1:]]:
            limit = best.steps - 1 if most == len(task.targets) else MOST_STEPS
            setting = replace(best, **change, steps=limit)
            counts = successes_by_step(peer, task, setting)
            if (counts.max(), -counts.argmax()) > (most, -best.steps):
                best, most = replace(setting, steps=max(1, int(counts.argmax()))), int(counts.max())
    return best, most


def time_peer(name, peer, task, setting, expected, repeats):
    """Return a row of results. Rounding can cost a few steps more than the tuning suggested."""
    tries = []
    for steps in range(setting.steps, min(setting.steps + 2, MOST_STEPS) + 1):
        tried = replace(setting, steps=steps)
        tries.append((*timed(partial(run_peer, peer, task, tried)), tried))
        if tries[-1][1] >= expected or expected < len(task.targets):
            break
    seconds, passed, used = max(tries, key=lambda each: each[1])
    again = [timed(partial(run_peer, peer, task, used))[0] for _ in range(repeats - 1)]
    row = {"by": name, "passed": passed, "seconds": min([seconds, *again]), "given": str(used)}
    return row | asdict(used)


def peer_rows(task, options):
    """Yield a row for each peer and attack. The first is foolbox's PGD, which sets the target."""
    threads, time_it = options.tuning_threads, partial(time_peer, repeats=options.repeats)
    tune = partial(best_setting, task=task, batch_size=fastest_batch_size(task), threads=threads)
    # Without momentum the peers compute the same steps, so one tuning serves both.
    pgd, most = tune(by_foolbox, momenta=(0,))
    yield time_it("foolbox PGD", by_foolbox, task, pgd, most)
    if has_native_bfloat16(CPU) and task.model.shape[0] == 3:
        yield time_it("foolbox PGD", by_foolbox, task, replace(pgd, autocast=True), most)
    tuned = tune(by_foolbox, momenta=MOMENTA)
    yield time_it("foolbox MI-FGSM", by_foolbox, task, *tuned)
    if options.foolbox_only:
        return
    yield time_it("torchattacks PGD", by_torchattacks, task, pgd, most)
    if task.norm == "linf":
        tuned = tune(by_torchattacks, momenta=MOMENTA)
        yield time_it("torchattacks MI-FGSM", by_torchattacks, task, *tuned)


def our_row(name, method, model, precision, options, *, settings, **arguments):
    seconds, out = [], OUT / f"{name}-{precision}"
    arguments |= {"settings": settings | {"precision": precision}, "device": "cpu"}
    run = partial(dr.synthesize, method, out, models=model, seed=options.seed, **arguments)
    for _ in range(options.repeats + 1):
        shutil.rmtree(out, ignore_errors=True)
        seconds.append(timed(run)[0])
    made = dr.verify_set(out, models=model)
    tries = sum(target["attempts"] for target in made.info["targets"])
    used = "/".join(made.manifest["search_precision"].unique()) if len(made) else "unknown"
    given = f"defaults, precision {precision} (searched in {used}), {tries} attempts"
    return {"by": "duckrabbit", "passed": len(made), "seconds": min(seconds[1:]), "given": given}


def compare(name, method, task, options, **arguments):
    """Print and return the rows of one case. `arguments` are those of `synthesize`."""
    sizes = ", ".join(f"{size:g}" for size in task.step_sizes)
    print(
        f"\n{name}: {len(task.targets)} images, {task.norm} budget {task.epsilon:g}, threshold "
        f"{task.threshold:g}; the peers tried steps of {sizes} grey levels, and momenta {MOMENTA}",
        flush=True,
    )
    rows = []

    def add(row):
        rows.append(row)
        row["times_ours"] = row["seconds"] / rows[0]["seconds"]
        line = "  {by:<21}{passed:>4} passed {seconds:7.2f} s {times_ours:6.2f} x  {given}"
        print(line.format(**row), flush=True)

    add(our_row(name, method, task.model, options.precision, options, **arguments))
    if "bfloat16" in rows[0]["given"]:
        add(our_row(name, method, task.model, "full", options, **arguments))
    for row in peer_rows(task, options):
        add(row)
    reference, target = next(r for r in rows if r["by"] == "foolbox PGD"), TARGET_RATIOS[method]
    met = reference["times_ours"] >= target and rows[0]["passed"] >= reference["passed"]
    print(f"  Target, {target} x foolbox's PGD at no lower success: {'met' if met else 'MISSED'}")
    return rows


def timed(work):
    """Return the seconds and the result. With one thread, CPU time is steadier than the clock."""
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    start = clock()
    result = work()
    return clock() - start, result


@contextmanager
def using_threads(threads):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def planned_attempts(model, count, sources, seed):
    """Return the attempts that `synthesize` will make, and their targets, for the peers."""
    quotas = class_quotas(model.labels.ids, count, sources, 1, seed)
    attempts = next_attempts(quotas, sum(quota.wanted for quota in quotas), seed, 0)
    return attempts, torch.tensor([model.labels.ids.index(a.target) for a in attempts])


def noise_case(name, options, model, count):
    attempts, targets = planned_attempts(model, count, SourceImages.none(model), options.seed)

    def read():
        return random_pixels([attempt.seed for attempt in attempts], model.shape) / 255

    task = Task(model, read, targets, "linf", 255, 0.99, step_sizes=(6, 4, 8))
    return compare(name, "noise", task, options, count=count, settings={})


def perturb_case(name, options, model, folder, norm, epsilon):
    sources = SourceImages.in_folder(folder, model)
    attempts, targets = planned_attempts(model, None, sources, options.seed)

    def read():
        files = [folder / attempt.source for attempt in attempts]
        return to_pixels(np.stack([convert_image(f, model.shape, model.framing) for f in files]))

    task = Task(model, read, targets, norm, epsilon, 0, tuple(epsilon / n for n in (2, 4, 8)))
    settings = {"norm": norm, "epsilon": epsilon, "steps": MOST_STEPS}
    return compare(name, "perturb", task, options, images=folder, settings=settings)


def cases(options):
    """Copy the images that the cases start from, and yield each case's name and what runs it."""
    random = np.random.default_rng(options.seed)
    resnet, names = dr.load_model(RESNET), random.permutation(list_images(options.photos))
    for count in options.count:
        (photos := OUT / f"photos-{count}").mkdir()
        for n, name in enumerate(names[:count]):
            shutil.copyfile(options.photos / name, photos / f"{n}{Path(name).suffix}")
        yield f"noise-resnet18-{count}", noise_case, (resnet, count)
        yield f"perturb-linf-resnet18-{count}", perturb_case, (resnet, photos, "linf", 8)
        yield f"perturb-l2-resnet18-{count}", perturb_case, (resnet, photos, "l2", 765)
    (digits := OUT / "digits").mkdir()
    for n, image in enumerate(random.permutation(sample_digits().images)[:500]):
        write_png(digits / f"{n}.png", image)
    lenet = dr.load_model("digits/lenet").to(memory_format=torch.channels_last)
    yield "perturb-linf-lenet-500", perturb_case, (lenet, digits, "linf", 40)
    yield "perturb-l2-lenet-500", perturb_case, (lenet, digits, "l2", 510)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=Path, required=True, help="a folder of photographs")
    parser.add_argument("--count", type=int, nargs="+", default=[16], help="images on ResNet-18")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    parser.add_argument("--threads", type=int, default=1, help="for us and the peers alike")
    parser.add_argument("--tuning-threads", type=int, default=1, help="for the untimed tuning")
    parser.add_argument("--repeats", type=int, default=1, help="timed runs, of which the fastest")
    parser.add_argument("--precision", default="auto", choices=["auto", "full", "bfloat16"])
    parser.add_argument("--foolbox-only", action="store_true", help="leave out torchattacks")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    conditions = CONDITIONS.format(
        native="has" if has_native_bfloat16(CPU) else "has NO",
        clock="CPU seconds" if options.threads == 1 else "seconds by the clock",
        threads=options.threads,
        repeats=options.repeats,
        versions=", ".join(f"{p} {version(p)}" for p in ("torch", "foolbox", "torchattacks")),
        steps=MOST_STEPS,
    )
    print(conditions, flush=True)
    results = {"conditions": conditions}
    for name, run, arguments in cases(options):
        if options.only in name:
            results[name] = run(name, options, *arguments)
            (OUT / "results.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
