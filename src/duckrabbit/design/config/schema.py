"""What `study.yaml` may say. docs/studies.md explains each key."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from duckrabbit.design.config.base import Section, Text
from duckrabbit.design.config.hosting import Hosting, Recruit
from duckrabbit.design.config.pair_rounds import Pairs
from duckrabbit.design.config.ui_text import Words
from duckrabbit.design.trial_lists.trial import Kind

FORMAT_VERSION = 1
FILE_NAME = "study.yaml"
MOST_OPTIONS = 48


def _keyed_by_id(labels: Any) -> Any:
    if not isinstance(labels, list):
        return labels
    if len(set(map(str, labels))) != len(labels):
        raise ValueError("lists a label twice")
    return dict.fromkeys(map(str, labels))


def _distinct(labels: dict[str, str | None]) -> dict[str, str | None]:
    names = [name.casefold() for name in labels.values() if name]
    if len(labels) < 2:
        raise ValueError("needs at least two labels")
    if len(set(names)) != len(names):
        raise ValueError("has two labels with the same name, so two buttons would look alike")
    return labels


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _empty_if_null(value: Any) -> Any:
    return {} if value is None else value


Listed = Annotated[list[Text], Field(min_length=1), BeforeValidator(_listed)]
LabelList = Annotated[
    dict[Text, Text | None], BeforeValidator(_keyed_by_id), AfterValidator(_distinct)
]
Milliseconds = Annotated[int, Field(ge=0, le=60_000)]


class Select(Section):
    where: dict[Text, Annotated[list[str | None], BeforeValidator(_listed)]] = Field(default={})
    file: Text | None = None
    labels: PositiveInt | None = None
    per_label: PositiveInt | None = None
    count: PositiveInt | None = None


class Task(Section):
    kind: Kind = "label"
    framing: Literal["own", "machine"] = "own"
    question: Text | None = None
    worst_question: Text = "And which looks least like “{label}”?"
    labels: LabelList | None = None
    options: Annotated[int, Field(ge=2, le=MOST_OPTIONS)] | None = None
    foils: Literal["all", "random", "runner_up", "list", "competitive"] = "all"
    foil_list: Listed | None = None
    foil_file: Text = "foils.csv"
    positions: Literal["fixed", "per_participant", "per_trial"] | None = None
    forbid_original: bool = False
    examples: Annotated[int, Field(ge=0, le=10)] = 0
    examples_folder: Text = "examples"
    show_names: bool = True
    views: Annotated[int, Field(ge=1, le=8)] = 1
    answers: Annotated[int, Field(ge=1, le=10)] = 3
    confidence: Annotated[int, Field(ge=2, le=9)] | None = None


class Trials(Section):
    per_participant: PositiveInt | None = None
    repeats: NonNegativeInt = 0
    blank_ms: Milliseconds = 400
    fixation_ms: Milliseconds = 0
    display_ms: Annotated[float, Field(gt=0, le=60_000)] | None = None
    mask_ms: Milliseconds = 0
    respond_within_ms: Annotated[int, Field(ge=100, le=600_000)] | None = None
    size_px: Annotated[int, Field(ge=8, le=4096)] = 224
    size_mm: Annotated[float, Field(gt=0, le=1000)] | None = None
    size_degrees: Annotated[float, Field(gt=0, le=60)] | None = None


class Level(Section):
    """One level of a factor. The keys that it sets replace the study's own."""

    select: Select = Select()
    task: Task = Task()
    trials: Trials = Trials()
    instructions: Text | None = None


class Factor(Section):
    vary: Literal["between", "blocks", "trials"]
    levels: dict[Text, Annotated[Level, BeforeValidator(_empty_if_null)]]

    @model_validator(mode="after")
    def _can_vary(self) -> Self:
        if len(self.levels) < 2:
            raise ValueError("needs at least two levels")
        if any(" / " in name for name in self.levels):
            raise ValueError("has a level with ' / ' in its name, which is how levels are joined")
        if self.vary == "trials" and any(level.instructions for level in self.levels.values()):
            raise ValueError("changes from trial to trial, so its levels cannot have instructions")
        return self


class Order(Section):
    shuffle: bool = True
    blocks: Literal["shuffled", "listed", "counterbalanced"] = "shuffled"
    each_stimulus_once: bool = False
    break_every: PositiveInt | None = None


class Practice(Section):
    count: NonNegativeInt = 0
    folder: Text | None = None


class Catch(Section):
    count: NonNegativeInt = 0
    folder: Text = "catch"


class Screen(Section):
    phones: bool = True
    min_width_px: NonNegativeInt = 0
    min_height_px: NonNegativeInt = 0
    fullscreen: bool = False
    calibrate: Literal["nothing", "size", "distance"] = "nothing"
    distance_mm: PositiveFloat | None = None


class Exclude(Section):
    incomplete: bool = True
    catch_errors_above: NonNegativeInt | None = None
    median_rt_below_ms: NonNegativeFloat | None = None
    mean_rt_below_ms: NonNegativeFloat | None = None


class Pages(Section):
    consent: Text
    instructions: Text
    end: Text
    debrief: Text | None = None


class StudyFile(Section):
    format_version: PositiveInt
    title: Text
    stimuli: Listed
    seed: int = 0
    adapted: list[Text] = Field(default=[])
    names: dict[Text, Text] = Field(default={})
    select: Select = Select()
    task: Task
    trials: Trials = Trials()
    factors: dict[Text, Factor] = Field(default={})
    order: Order = Order()
    practice: Practice = Practice()
    catch: Catch = Catch()
    pairs: Pairs | None = None
    screen: Screen = Screen()
    exclude: Exclude = Exclude()
    pages: Pages
    words: Words = Words()
    recruit: Recruit = Recruit()
    hosting: Hosting = Hosting()
