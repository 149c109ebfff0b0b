"""How well two simulated observers are steered apart, by the paper's recipe and by ours.

Twelve observers (`people.py`) answer round one and are paired at random. Each seed has new biases,
answers, stimuli and pairs. Every figure counts answers that the observers then gave to new images.
"""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from judges import load_judges
from people import Simulated, simulated

import duckrabbit as dr
from duckrabbit.core.seeds import stream
from duckrabbit.datasets.mnist import read_mnist
from duckrabbit.observers.observer import Observer
from duckrabbit.stimuli.images import read_png
from duckrabbit.stimuli.measures import count_strokes
from duckrabbit.trials.columns import CONTROL, STEERED

OUT = Path(__file__).parent / "out" / "steering"
BASE, TRIALS, COUNT = "digits/lenet", 500, 90
# With --unlike, the observers are these bundled classifiers, whose architectures differ widely.
UNLIKE = ("vit", "vgg", "cornet", "mlp", "logistic")
# For each run: the options of `align`, and the synthesis settings for each row of the results.
ALIGN_RUNS = {
    "ours": ({}, {"ours": {}}),
    "paper": (
        {"method": "paper"},
        {"paper": {"contrast": 0}, "paper's models, our synthesis": {}},
    ),
    "no panel": ({"panel": ()}, {"ours without the panel": {}}),
}
# The `pairs` settings of a study in one sitting, with 150 trials.
LOOP_RUNS = {
    "150 chosen": {},
    "150 fixed": {"batch": None, "controls": 0},
    "identical": {"controls": 0},
}


def pool() -> dr.StimulusSet:
    """The set that the template asks for: 44 images for each pair of digits."""
    folder = OUT / "pool"
    return dr.open_set(folder) if folder.exists() else dr.synthesize("boundary", folder, count=1980)


def answers_of(observer: Simulated, stimuli: dr.StimulusSet, rows: np.ndarray) -> pd.DataFrame:
    """Return a trial table of one observer's answers to these rows of a set."""
    given = {"participant": observer.name, "response": observer.answer(stimuli.images()[rows])}
    return pd.DataFrame({"stimulus": stimuli.manifest["id"].to_numpy()[rows], **given}).astype(str)


def run_with_align(name: str, observers: list[Simulated], seed: int, mnist: Path) -> dict:
    """Run `align` and `synth controversial --count 90`; return each row's trials of round two."""
    stimuli, folder = pool(), OUT / f"{seed}" / name
    # Round one is a random sample that is spread evenly over the pairs of digits.
    shuffled = stimuli.manifest.sample(frac=1, random_state=seed)
    rank_in_pair = shuffled.groupby(["target_a", "target_b"]).cumcount()
    rows = rank_in_pair.sort_values(kind="stable").index[:TRIALS]
    round_one = pd.concat(answers_of(observer, stimuli, rows) for observer in observers)
    options, variants = ALIGN_RUNS[name]
    aligned = dr.align(
        round_one.assign(kind="simulated"),
        folder / "models",
        model=BASE,
        stimuli=stimuli.folder,
        original=mnist,
        seed=seed,
        **options,
    )
    levels = {level: aligned.results[level] for level in ("base", "group", "individual")}
    on_mnist = aligned.results["original_task"]["individual"]
    print(
        f"  {name}:",
        *(f"{k} {v['accuracy']:.3f}/{v['nll']:.3f}" for k, v in levels.items()),
        on_mnist,
    )
    round_two = defaultdict(list)
    for row, settings in variants.items():
        for pair in zip(observers[::2], observers[1::2], strict=True):
            made = dr.synthesize(
                "controversial",
                folder / row / "+".join(each.name for each in pair),
                models=[aligned.participants[each.name] for each in pair],
                count=COUNT,
                settings=settings,
                seed=seed,
            )
            for me, you, side in zip(pair, pair[::-1], ("target_a", "target_b"), strict=True):
                round_two[row].append(
                    answers_of(me, made, np.arange(len(made))).assign(
                        partner=you.name,
                        assigned_target=made.manifest[side],
                        image_file=[str(made.folder / file) for file in made.manifest["file"]],
                    )
                )
    return {row: pd.concat(parts) for row, parts in round_two.items()}


def run_with_loop(name: str, observers: list[Simulated], seed: int) -> dict:
    """Rehearse `duckrabbit loop` in one sitting, with no earlier data."""

    def as_observer(observer: Simulated) -> Observer:
        """Keep the observer's own bias and lapses, where a `CustomObserver` would draw new ones."""

        def probs(study, trials, _random):
            images = [read_png(study.items[trial.stimulus].path) for trial in trials]
            return list(observer.probs(np.stack(images)))

        return Observer(observer.name, probs)

    folder = OUT / f"{seed}" / name
    study = dr.init_study("bam-pairs", folder, stimuli=pool().folder, one_sitting=True, seed=seed)
    file = yaml.safe_load((study / "study.yaml").read_text())
    file["pairs"] |= {"model": BASE, **LOOP_RUNS[name]}
    file["catch"]["count"] = 0
    (study / "study.yaml").write_text(yaml.safe_dump(file))
    wrapped = [as_observer(observer) for observer in observers]
    dr.rehearse_loop(study, len(wrapped), folder / "run", observers=wrapped, seed=seed, tell=len)
    trials = dr.read_trials(folder / "run" / "trials.csv")
    rows = {name: STEERED} | ({"controls": CONTROL} if file["pairs"]["controls"] else {})
    return {row: trials[trials["condition"] == condition] for row, condition in rows.items()}


def outcome(trials: pd.DataFrame) -> dict:
    """Return the pair outcomes of `analyze`, with the number of images and how many look whole."""
    columns = ["participant", "partner", "stimulus", "response", "assigned_target"]
    analysis = dr.analyze(trials[columns].assign(kind="simulated"))
    block = analysis.results["conditions"]["all"]["pairs"]
    images = np.stack([read_png(Path(file)) for file in trials["image_file"].unique()])
    return block | {
        "per_pair": block["n_trials"] / block["n_pairs"],
        "fewest": int(trials.groupby("participant").size().min()),
        "one_stroke": float((count_strokes(images) == 1).mean()),
    }


def format_row(row: str, figures: dict) -> str:
    cells = [
        f"{key} {figures[key]:.3f} ({figures['ci'][key][0]:.2f}-{figures['ci'][key][1]:.2f})"
        for key in ("targeted_ratio", "intended", "success", "failure")
    ]
    sizes = f"{figures['per_pair']:.1f} a pair, fewest {figures['fewest']}"
    return f"  {row}: {', '.join(cells)}; {sizes}; one stroke {figures['one_stroke']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mnist", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--runs", nargs="+", choices=[*ALIGN_RUNS, *LOOP_RUNS], default=[*ALIGN_RUNS, *LOOP_RUNS]
    )
    parser.add_argument("--panel", default="report", help="Which draw of the twelve networks.")
    parser.add_argument("--unlike", action="store_true", help="Observe by the bundled classifiers.")
    options = parser.parse_args()
    networks = (
        [dr.load_model(f"digits/{name}") for name in UNLIKE * 2]
        if options.unlike
        else load_judges(read_mnist(options.mnist, "train"), options.panel)
    )
    pooled, results = defaultdict(list), defaultdict(dict)
    for seed in options.seeds:
        print(f"Seed {seed}", flush=True)
        for name in options.runs:
            shutil.rmtree(OUT / f"{seed}" / name, ignore_errors=True)
            shuffled = [networks[n] for n in stream(seed, "pairs").permutation(len(networks))]
            observers = simulated(shuffled, seed, identical=name == "identical")
            rows = (
                run_with_align(name, observers, seed, options.mnist)
                if name in ALIGN_RUNS
                else run_with_loop(name, observers, seed)
            )
            for row, trials in rows.items():
                ids = {column: f"{seed}-" + trials[column] for column in ("participant", "partner")}
                pooled[row].append(trials.assign(**ids))
                results[row][seed] = outcome(trials)
                print(format_row(row, results[row][seed]), flush=True)
    print("All seeds")
    for row, parts in pooled.items():
        results[row]["all"] = outcome(pd.concat(parts))
        print(format_row(row, results[row]["all"]))
    (OUT / "results.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
