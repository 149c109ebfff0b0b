"""How many participants and stimuli an effect needs, by simulating studies that vary in both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from duckrabbit.analysis.inference.intervals import UPPER, Floats, exact_ends
from duckrabbit.analysis.inference.jackknife import crossed_spread, share_ends
from duckrabbit.analysis.variance_components import mean_logit
from duckrabbit.core.errors import UserError
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.seeds import stream

PARTICIPANTS = (5, 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 120, 150, 200, 250, 300, 400)
STIMULI = (10, 20, 30, 48, 70, 100, 150, 200, 300)
MOST_TRIALS, MOST_STUDIES = 2_000_000, 100_000
_TRIALS_AT_ONCE = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Effect:
    """The truth to simulate. Each field is the `power` option of the same name.

    agreement: The mean agreement that you expect.
    chance: The level to tell it from; or else
    versus: the mean agreement in a second condition.
    within: The same participants take both conditions.
    image_sd, participant_sd: How much images and people differ, in logits.
    image_correlation: Of an image's effects in the two conditions. None if the images differ.
    participant_correlation: Of a person's effects in the two conditions, where `within`.
    """

    agreement: float
    chance: float | None = None
    versus: float | None = None
    within: bool = False
    image_sd: float = 1.0
    participant_sd: float = 0.5
    image_correlation: float | None = None
    participant_correlation: float = 0.5

    def __post_init__(self) -> None:
        if (self.chance is None) == (self.versus is None):
            raise UserError(
                "Give either --chance, to tell one condition from guessing, or --versus, to tell "
                "it from a second condition."
            )
        if self.versus is None and (self.within or self.image_correlation is not None):
            raise UserError(
                "--within and --image-correlation describe two conditions. Add --versus."
            )
        for names, low, high, example in (
            (("agreement", "chance", "versus"), 0.0001, 0.9999, "a share, such as 0.25 for 25%"),
            (("image_sd", "participant_sd"), 0, 5, "from 0 to 5 logits"),
            (("image_correlation", "participant_correlation"), 0, 1, "from 0 to 1"),
        ):
            for name in names:
                if (value := getattr(self, name)) is not None and not low <= value <= high:
                    raise UserError(f"--{name.replace('_', '-')} must be {example}, not {value}.")


def power(
    effect: Effect,
    *,
    participants: Sequence[int] = PARTICIPANTS,
    stimuli: Sequence[int] = STIMULI,
    studies: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Return a row for each number of participants and of stimuli, both counted per condition.

    `power` is the share of simulated studies whose 95% interval, computed as `analyze` does,
    excludes chance or no difference. `power_t_test` is that of the papers' test, which takes the
    stimuli as fixed and so also fires on luck in the choice of images.
    """
    people, images = (np.unique(np.asarray(sizes, int)) for sizes in (participants, stimuli))
    if not len(people) or not len(images) or min(people[0], images[0]) < 2:
        raise UserError("A study needs at least 2 participants and 2 stimuli.")
    if (
        largest := int(people[-1]) * int(images[-1])
    ) > MOST_TRIALS or not 0 < studies <= MOST_STUDIES:
        raise UserError(
            f"Simulate 1 to {MOST_STUDIES:,} studies of up to {MOST_TRIALS:,} trials each."
        )
    random, step = stream(seed, "power"), max(1, _TRIALS_AT_ONCE // largest)
    found = np.zeros((2, len(people), len(images)))
    for done in range(0, studies, step):
        progress("Simulating studies", done, studies)
        hits = simulated_studies(
            effect, (min(step, studies - done), people[-1], images[-1]), random
        )
        found += np.sum(detections(effect, hits, people, images), axis=1)
    progress("Simulating studies", studies, studies)
    low, high = exact_ends(found[0].ravel(), studies)
    columns = {"power": found[0].ravel() / studies, "ci_low": low, "ci_high": high}
    grid = pd.MultiIndex.from_product([people, images], names=["participants", "stimuli"])
    return pd.DataFrame(columns | {"power_t_test": found[1].ravel() / studies}, grid).reset_index()


def simulated_studies(
    effect: Effect, shape: tuple[int, int, int], random: np.random.Generator
) -> list[Any]:
    """For each condition, draw who agrees on what: studies × participants × stimuli."""
    rates = [rate for rate in (effect.agreement, effect.versus) if rate is not None]

    def deviations(size: tuple[int, ...], sd: float, correlation: float) -> Floats:
        shared, own = random.normal(size=size), random.normal(size=(len(rates), *size))
        return (sd * (math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own)).astype(
            np.float32
        )

    people = deviations(
        (*shape[:2], 1), effect.participant_sd, effect.participant_correlation * effect.within
    )
    images = deviations((shape[0], 1, shape[2]), effect.image_sd, effect.image_correlation or 0)
    spread = math.hypot(effect.image_sd, effect.participant_sd)
    # u < 1/(1 + e⁻ˣ), with the exponentials taken once a person and once an image.
    return [
        random.random(shape, np.float32)
        * (1 + np.exp(-mean_logit(rate, spread) - person) * np.exp(-image))
        < 1
        for rate, person, image in zip(rates, people, images, strict=True)
    ]


def detections(effect: Effect, hits: list[Any], people: Any, images: Any) -> tuple[Any, Any]:
    """Say whether the interval, and whether the t-test, finds an effect in each study.

    A smaller study is the first rows and columns of a larger one, so running sums serve them all.
    """
    conditions = [each.astype(np.int8) for each in hits]
    change = [conditions[0] - conditions[-1]]
    same_people, same_images = effect.within, effect.image_correlation is not None
    n, m = people[:, None], images[None, :]
    by_person = [_squares(x, people, images) for x in (change if same_people else conditions)]
    by_image = [
        _squares(x.swapaxes(1, 2), images, people) for x in (change if same_images else conditions)
    ]
    by_cell = [
        _cell_squares(x, people, images)
        for x in (change if same_people and same_images else conditions)
    ]
    mean = by_person[0][0] - sum(other for other, _ in by_person[1:])
    between_people = sum(squares for _, squares in by_person)
    variance, df, units = crossed_spread(
        [
            between_people / (n - 1) ** 2,
            sum(squares.swapaxes(1, 2) for _, squares in by_image) / (m - 1) ** 2,
            sum(by_cell) / (n * (m - 1)) ** 2,
        ],
        [n * len(by_person), m * len(by_image), n * m * len(by_cell)],
    )
    if effect.chance is None:
        found = (np.abs(mean) > special.stdtrit(df, UPPER) * np.sqrt(variance)) & (variance > 1e-15)
    else:
        low, high = share_ends(mean, variance, df, units)
        found = (low > effect.chance) | (high < effect.chance)
    error = np.sqrt(between_people / (n * (n - 1)))
    bound = special.stdtrit((n - 1) * len(by_person), UPPER) * error
    return found, (np.abs(mean - (effect.chance or 0)) > bound) & (error > 1e-7)


def _squares(values: Any, rows: Any, columns: Any) -> tuple[Floats, Floats]:
    """For each corner of a matrix, the mean of its rows' means and their sum of squares."""
    means = _corners(values, columns, 2) / columns
    sums, squares = (_corners(x, rows, 1) for x in (means, means**2))
    return sums / rows[:, None], np.maximum(squares - sums**2 / rows[:, None], 0)


def _cell_squares(values: Any, people: Any, images: Any) -> Floats:
    """The sum of squares of the cells about their participant's mean."""
    sums, squares = _corners(values, images, 2), _corners(np.abs(values), images, 2)
    return _corners(squares - sums**2 / images, people, 1)


def _corners(values: Any, sizes: Any, axis: int) -> Floats:
    """Sum the first so many entries along an axis, for each of the rising `sizes`."""
    kind = np.int32 if values.dtype == np.int8 else float
    stretches = np.add.reduceat(values, np.append(0, sizes[:-1]), axis, dtype=kind)
    return np.cumsum(stretches, axis, dtype=float)
