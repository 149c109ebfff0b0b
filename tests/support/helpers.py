import json
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd

import duckrabbit as dr

COMMAND = [sys.executable, "-m", "duckrabbit"]


def edit(study, old, new):
    file = study / "study.yaml"
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), encoding="utf-8")


def content(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def answers(by_participant, **columns):
    """Make a trial table from {participant: responses}; the n-th response is to stimulus `s<n>`."""
    rows = [
        {"participant": participant, "stimulus": f"s{number}", "response": response, **columns}
        for participant, responses in by_participant.items()
        for number, response in enumerate(responses)
    ]
    return pd.DataFrame(rows)


class Server:
    """`duckrabbit serve` in a process of its own, on loopback."""

    def __init__(self, study):
        self.study, self.port, self.process = study, 0, None

    def start(self):
        self.process = subprocess.Popen(
            [*COMMAND, "serve", str(self.study), "--port", str(self.port)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        line = self.process.stdout.readline()
        found = re.search(r"http://127\.0\.0\.1:(\d+)/", line)
        assert found, line
        self.url, self.port = found[0], int(found[1])
        return self

    def stop(self, how=signal.SIGKILL):
        """End the process if it runs, and return what it printed."""
        if self.process.returncode is not None:
            return ""
        self.process.send_signal(how)
        return self.process.communicate(timeout=30)[0]


def block_of(table, **options):
    """Analyse a table of one condition, and return that condition's results."""
    return dr.analyze(table, **options).results["conditions"]["all"]


def random_trials(seed, people=8, stimuli=12, models=3, keep=0.8):
    """A ragged study with missed trials, true labels and models, in which observers are alike."""
    random = np.random.default_rng(seed)
    labels = list("abcd")
    truth, machine = random.choice(labels, (2, stimuli))
    ease = random.uniform(0.1, 0.9, stimuli)
    observers = [(f"p{n}", "human") for n in range(people)]
    rows = []
    for name, kind in [*observers, *((f"m{n}", "model") for n in range(models))]:
        for trial, image in enumerate(random.permutation(stimuli), 1):
            wrong = random.choice([*labels, machine[image], "" if kind == "human" else "a"])
            if kind == "model" or random.random() < keep:
                rows.append(
                    {
                        "participant": name,
                        "kind": kind,
                        "stimulus": f"s{image}",
                        "trial": trial,
                        "response": truth[image] if random.random() < ease[image] else wrong,
                        "machine_label": machine[image],
                        "true_label": truth[image],
                        "options": json.dumps(random.permutation(labels).tolist()),
                    }
                )
    return pd.DataFrame(rows)


def rounded(results):
    """Results as JSON has them, without the last digits, which depend on the order of sums."""
    return json.loads(
        json.dumps(results, allow_nan=False), parse_float=lambda x: round(float(x), 7)
    )
