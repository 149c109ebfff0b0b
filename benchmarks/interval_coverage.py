"""How often the 95% intervals contain the true value, in simulated studies.

People and images are drawn afresh for each study, and the images differ widely. The interval over
participants alone, which the papers report, is computed from the same studies.
"""

import json
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from duckrabbit.analysis.data.condition_data import ConditionData
from duckrabbit.analysis.inference.intervals import mean_interval
from duckrabbit.analysis.inference.jackknife import Units, mean_of_rates
from duckrabbit.analysis.measures.error_consistency import ErrorConsistency
from duckrabbit.analysis.measures.model_ranking import ModelRanking
from duckrabbit.analysis.measures.pairwise_agreement import PairwiseAgreement

STUDIES = int(sys.argv[1]) if len(sys.argv) > 1 else 4000
MEAN_LOGIT, IMAGE_SD, PERSON_SD = -1.0, 1.5, 0.5
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
WEIGHTS /= WEIGHTS.sum()
# The probability of agreeing, for each kind of person (row) on each kind of image (column).
PROBS = expit(MEAN_LOGIT + PERSON_SD * NODES[:, None] + IMAGE_SD * NODES)
TRUTH = WEIGHTS @ PROBS @ WEIGHTS


def simulate_study(people, images, seen, random):
    """Return each trial's person, image and hit, and each image's mean logit."""
    person = np.repeat(np.arange(people), seen)
    image = np.concatenate([random.permutation(images)[:seen] for _ in range(people)])
    image_logits = random.normal(MEAN_LOGIT, IMAGE_SD, images)
    logits = image_logits[image] + random.normal(0, PERSON_SD, people)[person]
    return person, image, random.random(len(logits)) < expit(logits), image_logits


def covers(interval, truth):
    return interval is not None and interval[0] <= truth <= interval[1]


def agreement_coverage(people, images, seen, random):
    """Simulate one study, and say which intervals of mean agreement contain the true value."""
    person, image, hits, _ = simulate_study(people, images, seen, random)
    estimate = mean_of_rates(Units.of(person, image), hits, np.ones(len(hits)))
    people_only = mean_interval(hits.reshape(people, seen).mean(1), 0, 1)

    # A second condition, with people and images of its own and the same true agreement.
    other, shown, more, _ = simulate_study(people, images, seen, random)
    units = Units.of(np.append(person, other + people), np.append(image, shown + images))
    first, both = np.arange(2 * len(hits)) < len(hits), np.append(hits, more)
    difference = mean_of_rates(units, both & first, first) - mean_of_rates(
        units, both & ~first, ~first
    )
    return (
        covers(estimate.as_share()["ci"], TRUTH),
        covers(people_only, TRUTH),
        covers(difference.as_number()["ci"], 0),
    )


def observer_truths():
    """Return the true human–human agreement, model minus ceiling, and κ between people.

    There are two labels, and two models that each answer as an average person would.
    """
    by_image, by_model = WEIGHTS @ PROBS, expit(MEAN_LOGIT + IMAGE_SD * NODES)
    human = WEIGHTS @ (by_image**2 + (1 - by_image) ** 2)
    model = WEIGHTS @ (by_image * by_model + (1 - by_image) * (1 - by_model))
    rates, both = PROBS @ WEIGHTS, (PROBS * WEIGHTS) @ PROBS.T
    a, c = rates[:, None], rates[None, :]
    return human, model - human, WEIGHTS @ (2 * (both - a * c) / (a + c - 2 * a * c)) @ WEIGHTS


def observer_coverage(people, images, random):
    """Simulate one study, and say which intervals of pairs of observers contain the true value."""
    person, image, hits, image_logits = simulate_study(people, images, images, random)
    blank = dict.fromkeys(("study", "condition", "prompt", "machine_label", "choice_among"), "")
    shared = blank | {"true_label": "a", "offer": json.dumps(["a", "b"]), "n_options": 2.0}

    def table(observer, stimulus, right):
        columns = {"participant": observer.astype(str), "stimulus": stimulus.astype(str)}
        return pd.DataFrame(columns | {"response": np.where(right, "a", "b")} | shared)

    answers = (random.random((2, images)) < expit(image_logits)).ravel()
    models = table(*np.indices((2, images)).reshape(2, -1), answers)
    condition = ConditionData(table(person, image, hits), models)
    ranking = ModelRanking().compute(condition)
    human, gap, kappa = observer_truths()
    return (
        covers(PairwiseAgreement().compute(condition)["ci"]["human_human"], human),
        covers(next(row for row in ranking if row["model"] == "0")["minus_ceiling"]["ci"], gap),
        covers(ranking[1]["minus_best"]["ci"], 0),
        covers(ErrorConsistency().compute(condition)["ci"]["human_human"], kappa),
    )


def print_coverage(titles, designs, studies, simulate):
    """Print a row for each design: the share of its studies in which each interval covered."""
    print(f"\n{studies} simulated studies a row")
    print("  ".join(titles))
    for design in designs:
        random = np.random.default_rng(design)
        shares = np.mean([simulate(*design, random) for _ in range(studies)], 0)
        cells = [*map(str, design), *(f"{share:.1%}" for share in shares)]
        print("  ".join(cell.rjust(len(title)) for cell, title in zip(cells, titles, strict=True)))


if __name__ == "__main__":
    print_coverage(
        ("people", "images", "seen by each", "mean agreement", "participants only", "difference"),
        [(40, 10, 10), (40, 48, 48), (200, 10, 10), (200, 48, 48), (8, 48, 48), (40, 200, 20)],
        STUDIES,
        agreement_coverage,
    )
    print_coverage(
        ("people", "images", "human–human", "model − ceiling", "model − model", "κ between people"),
        [(20, 48), (10, 160)],
        STUDIES // 8,
        observer_coverage,
    )
