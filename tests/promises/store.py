"""Write an example of each stored format.

    PYTHONPATH=tests/support python tests/promises/store.py FOLDER

Run it into a new folder of `stored` whenever a format's version rises. The older folders never
change. Every answer in them comes from a script, including those that the server took as people's.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from visitors import Host

import duckrabbit as dr
from duckrabbit.datasets.sample import sample_digits
from duckrabbit.models.load_prior import load_prior
from duckrabbit.stimuli.images import write_png

TOKEN = "the browser that stopped after three answers"
LABEL_MAP = "format_version: 1\nrule: mean\ngroups:\n  round: [0, 6, 8]\n  straight: [1, 4, 7]\n"


def collect():
    host = Host(dr.init_study("bam-labels", "study", stimuli="set"))
    shutil.rmtree("study/catch")
    Path("study/catch/1").mkdir(parents=True)
    write_png(Path("study/catch/1/bar.png"), np.pad(np.full((20, 2), 255, np.uint8), [[4], [13]]))
    with host.start(catch={"count": 1}, exclude={"catch_errors_above": 0}).stack:
        for attentive in (True, True, False):
            host.finish(host.visitor(), attentive=attentive)
        stopped, gone = host.visitor(), host.visitor()
        stopped.token = TOKEN
        for visitor in (stopped, gone):
            visitor.consent()
            for number in (1, 2, 3):
                visitor.answer(number, number)
        gone.withdraw()
    dr.write_trials(dr.export_trials("study", models=True), "trials.csv")


def fit():
    simulated = dr.simulate("study", 2, observers="digits/mlp")
    options = {"model": "digits/logistic", "stimuli": "set", "min_trials": 5}
    dr.align(simulated, "shrunk", panel=(), **options)
    dr.align(simulated, "paper", method="paper", effort=0.01, **options)
    digits = sample_digits()
    for label in (3, 5):
        Path("digits", str(label)).mkdir(parents=True)
        for number, image in enumerate(digits.images[digits.classes == label][:20]):
            write_png(Path("digits", str(label), f"{number}.png"), image)
    dr.train_classifier("digits", "classifier", architecture="logistic", size=12, effort=0.1)


def outputs():
    """What each stored model makes of the set's first images. The tests ask again."""
    images, cards = dr.open_set("set").images()[:2], sorted(Path().rglob("model.json"))
    found = {
        card.parent.as_posix(): dr.load_model(card.parent).probabilities(images).round(6).tolist()
        for card in cards
    }
    prior = load_prior("digits/prior")
    state = torch.linspace(-1, 1, prior.state_shape[0])[None]
    drawn = prior.decode(prior.denoise(state, torch.tensor([0.5])))
    return found | {"digits/prior": drawn.mean(3).flatten(1).double().numpy().round(6).tolist()}


def main(folder):
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        dr.synthesize("boundary", "set", count=20, targets="3:5,4:9", seed=1)
        collect()
        fit()
        dr.write_report(dr.analyze(dr.read_trials("trials.csv")), "report")
        Path("report/results.json").rename("results.json")
        Path("labels.yaml").write_text(LABEL_MAP, encoding="utf-8")
        for unread in (*Path().glob("*/figures"), *Path().glob("*/tables"), "digits", "report"):
            shutil.rmtree(unread)
        for report in Path().glob("*/report.html"):
            report.unlink()
        Path("outputs.json").write_text(json.dumps(outputs()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
