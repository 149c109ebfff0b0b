"""Measure `boundary` on photographs, by the votes of classifiers that did not guide it.

The prior is google/ddpm-cifar10-32. Guided images are compared with unguided samples, with blends
of two photographs, and with real photographs.

PHOTOS is a folder of CIFAR-10's 10,000 test images, named ROW_CLASS.png or .jpg. Finished results
stay in benchmarks/out/photos and are not made again; remove that folder to start from nothing.
Times are the process's CPU time, and include rejected attempts and verification.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from photo_classifiers import CACHE, UNSEEN, label, load_classifiers, read
from PIL import Image
from scipy import stats

import duckrabbit as dr
from duckrabbit.analysis.inference.intervals import exact_interval
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES, outcome
from duckrabbit.models.base.classifier import to_images
from duckrabbit.models.load_prior import load_prior
from duckrabbit.stimuli.contact_sheet import contact_sheet
from duckrabbit.synthesis.methods.diffusion.sampler import guided_sample
from duckrabbit.synthesis.methods.diffusion.settings import DiffusionSettings

PRIOR = "google/ddpm-cifar10-32"
PAIRS = [("cat", "dog"), ("bird", "frog")]
# For each set: the classifiers that guide it, and those that judge it.
GUIDES_AND_JUDGES = {
    "heads": (("DINOv2", "ResNet-18"), ("ViT-B", "ResNet-50", "scratch")),
    "pretrained": (("ViT-B",), ("DINOv2", "ResNet-50", "scratch")),
}


@dataclass(frozen=True)
class Sample:
    """8-bit `images`, and the two class names, (images, 2), that each should lie between."""

    name: str
    images: np.ndarray
    targets: np.ndarray


def cached(name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Return the array that is stored under this name, and make it first if there is none."""
    if not (file := CACHE / f"{name}.npy").exists():
        np.save(file, make())
    return np.load(file)


def guided(name: str, guides: list[dr.Classifier], count: int, seed: int) -> tuple[Sample, dict]:
    """Return a set of boundary images, and what it cost to make."""
    folder = CACHE / f"set-{name}-{count}-{seed}"

    def make() -> np.ndarray:
        started = time.process_time()
        options = {"targets": PAIRS, "count": count, "seed": seed, "device": "cpu"}
        dr.synthesize("boundary", folder, models=guides, prior=PRIOR, **options)
        return np.array(time.process_time() - started)

    seconds, made = float(cached(f"{folder.name}-seconds", make)), dr.open_set(folder)
    attempts = sum(record["attempts"] for record in made.info["targets"])
    targets = made.manifest[["target_a", "target_b"]].to_numpy(str)
    cost = {"accepted": len(made), "attempts": attempts, "seconds_each": seconds / len(made)}
    return Sample(folder.name, made.images(), targets), cost


def unguided(count: int) -> Sample:
    """Return samples of the prior alone."""

    def no_guidance(pixels: torch.Tensor, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.zeros(len(rows), requires_grad=True), torch.ones(len(rows))

    def make() -> np.ndarray:
        prior, batches = load_prior(PRIOR), np.array_split(np.arange(count), -(-count // 8))
        made = [
            guided_sample(prior, no_guidance, part.tolist(), DiffusionSettings())
            for part in batches
        ]
        return to_images(torch.cat(made))

    name = f"unguided-{count}"
    return Sample(name, cached(name, make), np.resize(PAIRS, (count, 2)))


def photographs(photos: list[Path], blends: int, n_real: int) -> tuple[Sample, Sample]:
    """Return 50/50 blends of a photograph of each target, and photographs of one or the other."""
    by_class = {name: [p for p in photos if label(p) == name] for pair in PAIRS for name in pair}
    targets = np.resize(PAIRS, (blends, 2))
    first, second = (
        read([by_class[name][n // 2] for n, name in enumerate(side)]) for side in targets.T
    )
    mixed = ((first.astype(float) + second) / 2).round().astype(np.uint8)
    either = np.where((np.arange(blends) % 4 < 2)[:, None, None, None], first, second)[:n_real]
    real = Sample(f"real-{n_real}", either, targets[:n_real])
    return Sample(f"blends-{blends}", mixed, targets), real


def count_outcomes(sample: Sample, judges: dict[str, dr.Classifier]) -> dict:
    """Count the images that are a success (votes for both targets), a bias or a failure."""

    def vote(judge: dr.Classifier) -> Callable[[], np.ndarray]:
        return lambda: np.array(judge.labels.ids)[judge.probabilities(sample.images).argmax(1)]

    votes = np.stack([cached(f"{sample.name}-{name}", vote(j)) for name, j in judges.items()], 1)
    found = outcome(*((votes == sample.targets[:, [side]]).sum(1) for side in (0, 1)), len(judges))
    counts = {name: int((found == name).sum()) for name in OUTCOMES}
    return {"n": len(found), **counts, "ci": exact_interval(counts["success"], len(found))}


def contrast_and_roughness(images: np.ndarray) -> dict:
    """A blend has less contrast, and a noisy image is rougher. Both are in grey levels."""
    values = images.astype(float)
    return {
        "contrast": float(values.std((1, 2)).mean()),
        "roughness": float(np.abs(np.diff(values, axis=2)).mean()),
    }


def draw_sheet(samples: dict[str, Sample], columns: int = 10) -> Image.Image:
    """Return a contact sheet of the first images of each set and pair, with no selection.

    It shows no real photograph, so it can be published.
    """
    tiles, captions = [], []
    for name, sample in samples.items():
        first = [np.flatnonzero(sample.targets[:, 0] == a) for a, _ in PAIRS]
        each = columns if len(sample.images) > 3 * columns else columns // 2
        for row in np.concatenate([rows[:each] for rows in first]):
            tiles.append(Image.fromarray(sample.images[row]).resize((96, 96), Image.BICUBIC))
            captions.append(("" if name == "unguided" else " or ".join(sample.targets[row]), name))
    return contact_sheet(tiles, captions, f"{PRIOR}: the first images of each set", columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--heads", type=int, default=40, help="images guided by trained heads")
    parser.add_argument("--pretrained", type=int, default=10, help="images guided by ViT-B")
    parser.add_argument("--seed", type=int, default=2025)
    options = parser.parse_args()

    photos = sorted(p for p in options.photos.rglob("*_*") if p.suffix in (".png", ".jpg"))
    models, results, shown = load_classifiers(photos), {}, {}
    for name, (guides, judges) in GUIDES_AND_JUDGES.items():
        count, judge_models = getattr(options, name), {judge: models[judge] for judge in judges}
        shown[name], cost = guided(name, [models[guide] for guide in guides], count, options.seed)
        print(
            f"\nGuided by {' + '.join(guides)}, judged by {', '.join(judges)}: {cost}", flush=True
        )
        blends, real = photographs(photos[UNSEEN], 100, 40)
        samples = {"guided": shown[name], "unguided": unguided(24), "blends": blends, "real": real}
        results[name] = {"cost": cost}
        for kind, sample in samples.items():
            row = results[name][kind] = count_outcomes(
                sample, judge_models
            ) | contrast_and_roughness(sample.images)
            if kind != "guided":
                table = [
                    [r["success"], r["n"] - r["success"]] for r in (results[name]["guided"], row)
                ]
                row["p_against_guided"] = stats.fisher_exact(table).pvalue
            print(f"  {kind}: {json.dumps(row)}", flush=True)
        draw_sheet(shown | {"unguided": samples["unguided"]}).save(CACHE / "sheet.png")
        (CACHE / "natural.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
