"""The time and memory of `duckrabbit analyze` on a table of variMNIST's size, and on ten times it.

The table is of simulated answers, with every column that an export has and with true labels and
two models too, so that the costly statistics are all computed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

TRIALS, PEOPLE, IMAGES = 116_715, 246, 19_943


def write_table(path, times):
    """Write a simulated trial table that is `times` as large as variMNIST's."""
    random = np.random.default_rng(times)
    trials, people, images = TRIALS * times, PEOPLE * times, IMAGES * times
    person = np.arange(trials) * people // trials
    image = random.permutation(images)[np.arange(trials) % images]
    first = random.integers(10, size=images)
    second = (first + random.integers(1, 10, images)) % 10
    p_first = random.beta(1, 1, images)[image]
    response = np.where(random.random(trials) < p_first, first[image], second[image])
    ids = np.array([f"{number:016x}" for number in random.integers(2**62, size=images)], object)
    table = pd.DataFrame(
        {
            "participant": np.char.add("p", person.astype(str)),
            "stimulus": ids[image],
            "response": np.where(
                random.random(trials) < 0.15, random.integers(10, size=trials), response
            ),
            "kind": "simulated",
            "trial": pd.Series(person).groupby(person).cumcount() + 1,
            "rt_ms": random.lognormal(7, 0.4, trials).round(1),
            "catch": False,
            "excluded": np.where(person % 50 == 0, "too fast", ""),
            "machine_label": first[image],
            "true_label": second[image],
            "options": json.dumps(list("0123456789")),
            "target_a": first[image],
            "target_b": second[image],
            "method": np.where(image % 2, "boundary", "controversial"),
            "image_file": "set/images/" + ids[image] + ".png",
        }
    )
    models = [
        pd.DataFrame({"participant": name, "stimulus": ids, "response": labels, "kind": "model"})
        for name, labels in (("one", first), ("two", second))
    ]
    pd.concat([table, *models]).to_csv(path, index=False)


def measure(*arguments):
    """Return the seconds and the peak gigabytes of a process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    seconds = []
    print("   trials  people   images  seconds  peak GB  report.html MB")
    with tempfile.TemporaryDirectory() as scratch:
        for times in (1, 10):
            table, out = Path(scratch, f"{times}.csv"), Path(scratch, str(times))
            # In a process of its own, since a child's peak memory starts at its parent's.
            measure(__file__, table, times)
            took, peak = measure("-m", "duckrabbit", "analyze", table, "--out", out)
            seconds.append(took)
            page = (out / "report.html").stat().st_size / 1e6
            print(
                f"{TRIALS * times:9,}  {PEOPLE * times:6,}  {IMAGES * times:7,}  "
                f"{took:7.1f}  {peak:7.2f}  {page:14.1f}"
            )
    print(f"Ten times the table takes {seconds[1] / seconds[0]:.1f} times as long.")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write_table(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()
