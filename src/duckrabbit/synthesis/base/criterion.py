"""What an image must score in order to be accepted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.load import describe_model
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.measures import count_strokes
from duckrabbit.synthesis.base.targets import Pair

Floats = NDArray[np.float64]
REALISM_THRESHOLD = 0.5
# The columns that hold the labels which an image with no target must lose.
OWN_LABELS = ("source_label", "true_label")


@dataclass(frozen=True)
class Judgement:
    """The scores of a batch: each model's `probabilities`, and one value an image of the rest.

    `machine_label` is the top class of the models that answer for target a, and `confidence` its
    probability. `margin` is the probability by which an image passes its hardest test of the
    classes. `faults` names the first test that each image failed, and is empty where it passed.
    """

    probabilities: list[Floats]
    p_a: Floats
    p_b: Floats
    realism: Floats
    machine_label: list[str]
    confidence: Floats
    margin: Floats
    faults: list[str]


@dataclass(frozen=True)
class Criterion:
    """Each target must exceed `threshold`, and the surrogate, if any, must find the image real.

    `side_a` and `side_b` index the `models` whose mean probability counts for each target; with
    `every_model`, each of them must pass alone. With no `side_b` there is one target, which must
    also be the top class. With `one_stroke`, the ink must be one connected region.
    """

    models: Sequence[Classifier]
    side_a: Sequence[int]
    side_b: Sequence[int]
    threshold: float
    surrogate: Classifier | None = None
    one_stroke: bool = False
    every_model: bool = False

    def judge(
        self,
        images: Images,
        pairs: Sequence[Pair],
        shunned: Sequence[Sequence[str]],
        each: list[Floats] | None = None,
    ) -> Judgement:
        """Score 8-bit images, unless `each` model's probabilities are at hand, and test them.

        An image with no target passes as any class but its `shunned` ones.
        """
        each = each or [model.probabilities(images) for model in self.models]
        firsts, seconds = zip(*pairs, strict=True)
        ids = self.models[self.side_a[0]].labels.ids
        voters = [each[m][:, self.columns(m, ids)] for m in self.side_a]
        vote = np.mean(voters, 0)
        p_a, p_b = self.chances(each, self.side_a, firsts), self.chances(each, self.side_b, seconds)
        if self.side_b:
            both = [p_a, p_b] if self.every_model else [p_a.mean(0)[None], p_b.mean(0)[None]]
            margin = np.concatenate(both).min(0) - self.threshold
        else:
            judges = voters if self.every_model else [vote]
            margin = np.min([self._lead(table, firsts, shunned) for table in judges], 0)
        realism = np.full(len(images), np.nan)
        faults = np.full(len(images), "", object)
        if self.one_stroke:
            faults[count_strokes(images) != 1] = "broken_stroke"
        if self.surrogate is not None:
            realism = self.surrogate.probabilities(images)[:, 1]
            faults[~(realism > REALISM_THRESHOLD)] = "realism"
        faults[~(margin > 0)] = "confidence"
        top = [ids[index] for index in vote.argmax(1)]
        return Judgement(
            each, p_a.mean(0), p_b.mean(0), realism, top, vote.max(1), margin, list(faults)
        )

    def columns(self, model: int, labels: Sequence[str]) -> list[int]:
        """Return where each label id stands in one model's output."""
        place = {label: index for index, label in enumerate(self.models[model].labels.ids)}
        return [place[label] for label in labels]

    def stored(self) -> dict[str, Any]:
        """Return the rule as set.json holds it."""
        return {
            "side_a": list(self.side_a),
            "side_b": list(self.side_b),
            "threshold": self.threshold,
            "one_stroke": self.one_stroke,
            "every_model": self.every_model,
            "surrogate": None if self.surrogate is None else describe_model(self.surrogate),
        }

    def chances(
        self, each: Sequence[Floats], side: Sequence[int], targets: Sequence[str]
    ) -> Floats:
        """Return (models, images): the probability of each image's target, or NaN for none."""
        found = np.full((max(len(side), 1), len(targets)), np.nan)
        rows = [row for row, target in enumerate(targets) if target]
        for place, m in enumerate(side):
            found[place, rows] = each[m][rows, self.columns(m, [targets[row] for row in rows])]
        return found

    def _lead(
        self, table: Floats, targets: Sequence[str], shunned: Sequence[Sequence[str]]
    ) -> Floats:
        """Return by how much the best wanted class beats both the threshold and the other ones."""
        ids = np.array(self.models[self.side_a[0]].labels.ids)
        aim, avoid = np.array(targets)[:, None], np.array(shunned)[:, :, None]
        wanted = np.where(aim != "", ids == aim, (ids != avoid).all(1))
        rival = np.where(wanted, 0, table).max(1)
        lead: Floats = np.where(wanted, table, 0).max(1) - np.maximum(rival, self.threshold)
        return lead
