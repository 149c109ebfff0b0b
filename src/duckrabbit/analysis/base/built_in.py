"""The base class of the statistics in `measures`: every part that a statistic can have.

`api.py`, `summary.py`, the report and the terminal loop over the statistics and call these methods.
None of them names a statistic, so adding one takes its module and a line in `measures/registry.py`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from markupsafe import Markup

from duckrabbit.analysis.base.number_format import noun
from duckrabbit.analysis.base.statistic import Statistic
from duckrabbit.analysis.data.condition_data import Block, ConditionData
from duckrabbit.analysis.data.prepare import CHOICE

Tables = Mapping[str, pd.DataFrame]
MOST_CONDITIONS_IN_CHART = 40


@dataclass(frozen=True)
class Row:
    """One row of the table of estimates.

    Attributes:
        measure: What the row is called.
        value: The estimate. A row without one is not shown.
        ci: Its 95% interval.
        baseline: What guessing would score.
        unit: How the three are printed: a name in `number_format.UNITS`.
    """

    measure: str
    value: float | None
    ci: list[float] | None = None
    baseline: float | None = None
    unit: str = "percent"

    @classmethod
    def of_mean(cls, measure: str, estimate: Block, unit: str = "percent") -> "Row":
        """Make a row from a dict with `mean`, `ci` and perhaps `chance` or `guessing`."""
        baseline = estimate.get("chance", estimate.get("guessing"))
        return cls(measure, estimate["mean"], estimate["ci"], baseline, unit)


def rows_by_key(measures: Mapping[str, str], result: Block) -> Iterator[Row]:
    """Yield a row for each {key: measure}, from `result[key]`, `result["ci"][key]` and so on."""
    guessing = result["guessing"] or {}
    for key, measure in measures.items():
        yield Row(measure, result[key], result["ci"].get(key), guessing.get(key))


@dataclass(frozen=True)
class Chart:
    """A figure for the report to draw. It only names the drawing, so this needs no matplotlib.

    Attributes:
        name: The start of its file's name.
        caption: Its caption, as plain text.
        drawing: The function in `report/figures` that draws it, as `module.function`.
        data: The arguments of that function.
        with_pictures: Whether the function also takes the stimuli's `Pictures`, last.
        order: Figures with a lower number come first. Equal ones follow the registry.
    """

    name: str
    caption: str
    drawing: str
    data: tuple[Any, ...]
    with_pictures: bool = False
    order: int = 0


@dataclass(frozen=True, eq=False)
class Context:
    """What a statistic may refer to when it describes its result in one condition.

    Attributes:
        block: All results of the condition, as results.json holds them.
        machine: The model whose answers are the machine's labels, if the user named one.
        tables: The condition's rows of each table in `Analysis.tables`. Only figures and report
            sections are given them.
    """

    block: Block
    machine: str | None = None
    tables: Tables = field(default_factory=dict)

    @property
    def observer(self) -> str:
        """The word for one of those who answered: `participant` or `simulated observer`."""
        return noun(self.block["kind"])


class BuiltInStatistic(Statistic):
    """A `Statistic` with further parts, which are not public and may change between releases.

    Its `compute` and `table` are given `ConditionData`. Set `name` and write `compute`; everything
    else is optional. Below, `result` is what `compute` returned, and a method that takes it is only
    called for the conditions that have one. `Markup` is HTML: build it with `phrases.html`, which
    escapes the user's text.

    Attributes:
        task: The task whose trials it is computed from. None means all trials.
        table_name: The name of the CSV file of `table`, if that is not `name`.
        table_without_result: Whether `table` is asked for even if `compute` found data missing.
        is_score: Whether it is one of the `SCORES`, whose sentences come before all others.
        columns_last: Whether its columns of stimuli.csv and models.csv follow all the others.
        finding_is_fallback: Whether its `finding` is given only if no other statistic has one.
        model_headers: For each column that it adds to the report's table of models, the key in
            `model_columns`, the header and the unit.
        exclusions_header: If set, the Exclusions section shows its first estimate under this
            header, with and without the excluded participants.
        card_legend: What it adds to the legend of the cards under "Each stimulus".
        section: A Jinja template for its own part of the report's Tables. It is given `result`,
            `context`, `statistic`, `pictures`, `fmt` and the macros of `parts.html.j2`.
    """

    unit = "percent"
    task: str | None = CHOICE
    table_name = ""
    table_without_result = False
    is_score = False
    columns_last = False
    finding_is_fallback = False
    model_headers: Sequence[tuple[str, str, Literal["percent", "points", "bounded"]]] = ()
    exclusions_header = ""
    card_legend = ""
    section = ""

    # Computing

    def stimulus_columns(self, condition: ConditionData) -> pd.DataFrame | None:
        """Return its columns of stimuli.csv, indexed by stimulus. It may raise `MissingData`."""
        return None

    def across_conditions(self, trials: pd.DataFrame) -> Block:
        """Return further top-level keys of results.json, from the trials of all conditions."""
        return {}

    # Tables made from the result

    def estimates(self, result: Any, context: Context) -> Iterable[Row]:
        """Return its rows of the table of estimates. With a `title`, the default is its mean."""
        return [Row.of_mean(self.title, result, self.unit)] if self.title else []

    def baseline_note(self, result: Any) -> str:
        """Return a clause that explains its baselines, if they are not what guessing scores."""
        return ""

    def footnotes(self, result: Any, context: Context) -> Iterable[str]:
        """Return sentences to stand under the table of estimates."""
        return ()

    def model_columns(self, result: Any) -> Mapping[str, Block]:
        """Return its part of models.csv and of the table of models: {model: {column: value}}."""
        return {}

    def model_footnotes(self, result: Any, context: Context) -> Iterable[str]:
        """Return sentences to stand under the table of models."""
        return ()

    def csv_rows(self, result: Any) -> Iterable[Block]:
        """Return rows of `tables/NAME.csv` that restate the result. Nested dicts become columns."""
        return ()

    # Text

    def finding(self, result: Any, context: Context) -> Iterable[Markup]:
        """Return its part of the condition's finding, in plain words, for report and terminal."""
        return ()

    def overall_findings(self, results: Block) -> Iterable[Markup]:
        """Return findings about what `across_conditions` added. It is given all of results.json."""
        return ()

    def apa_sentences(self, result: Any, context: Context) -> Iterable[Markup]:
        """Return its sentences for the Results section of a paper."""
        return ()

    def terminal_lines(self, result: Any, context: Context) -> Iterable[str]:
        """Return lines to show after the condition's finding, in the terminal and in Jupyter."""
        return ()

    def advice(self, context: Context) -> str:
        """Say how to get a result that the condition lacks. It is called for every condition."""
        return ""

    def card_caption(self, stimulus: Block, label_name: Callable[[str], str]) -> str:
        """Return its part of the caption of a stimulus's card, from that row of stimuli.csv."""
        return ""

    # Figures

    def charts(self, result: Any, context: Context) -> Iterable[Chart]:
        """Return its figures of one condition."""
        return ()

    def overview_charts(self, conditions: Mapping[str, Context]) -> Iterable[Chart]:
        """Return its figures that span these conditions, which have one kind of observer."""
        return ()
