"""Put together what the statistics say about their results: rows of tables, and sentences.

The report, the terminal and Jupyter all show an analysis through these classes. They compute
nothing, and need only what results.json holds.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from duckrabbit.analysis.base.built_in import BuiltInStatistic, Context, Row, Tables
from duckrabbit.analysis.base.number_format import counted, who
from duckrabbit.analysis.base.phrases import html
from duckrabbit.analysis.comparisons.sentences import comparison_sentence
from duckrabbit.analysis.custom.describe import StoredStatistic
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.measures.registry import STATISTICS


@dataclass(frozen=True, eq=False)
class ConditionResults:
    """The results of one condition, as the statistics describe them.

    Attributes:
        name: The condition's name.
        context: Its results, in `context.block`.
        statistics: All statistics of the analysis, whether or not this condition has their result.
        nobody_left: Everybody in it is excluded, so these are the results before exclusion.
    """

    name: str
    context: Context
    statistics: Sequence[BuiltInStatistic]
    nobody_left: bool = False

    @property
    def block(self) -> Block:
        return self.context.block

    def computed(self) -> list[tuple[BuiltInStatistic, Any]]:
        """Return each statistic that has a result here, with that result."""
        return [
            (each, self.block[each.name]) for each in self.statistics if each.name in self.block
        ]

    def estimates(self) -> list[Row]:
        """Return the table of estimates. The models' results have a table of their own."""
        return [
            row
            for statistic, result in self.computed()
            for row in statistic.estimates(result, self.context)
            if row.value is not None
        ]

    def models(self) -> list[Block]:
        """Return a row for each model, with what every statistic says about it."""
        rows: dict[str, Block] = {}
        for statistic, result in sorted(self.computed(), key=lambda pair: pair[0].columns_last):
            for model, columns in statistic.model_columns(result).items():
                rows.setdefault(model, {"model": model}).update(columns)
        return list(rows.values())

    def finding(self) -> Markup:
        """Say who answered and what was found, with its interval and what guessing would give."""
        n_trials, n_missed = self.block["n_trials"], self.block["n_missed"]
        sample = html(
            "{} gave {} to {}{}.",
            who(self.block),
            counted(n_trials - n_missed, "answer"),
            counted(self.block["n_stimuli"], "stimulus", "stimuli"),
            f", and missed {counted(n_missed, 'trial')}" if n_missed else "",
        )
        if n_missed == n_trials:
            return sample
        main: list[Markup] = []
        fallback: list[Markup] = []
        for statistic, result in self._scores_first():
            sentences = fallback if statistic.finding_is_fallback else main
            sentences += statistic.finding(result, self.context)
        return Markup(" ").join([sample, *(main or fallback)])

    def apa_sentences(self) -> list[Markup]:
        """Return the sentences for the Results section of a paper."""
        return [
            sentence
            for statistic, result in self._scores_first()
            for sentence in statistic.apa_sentences(result, self.context)
        ]

    def terminal_lines(self) -> list[str]:
        """Return the lines that follow the finding, in the terminal and in Jupyter."""
        return [
            line
            for statistic, result in self.computed()
            for line in statistic.terminal_lines(result, self.context)
        ]

    def advice(self) -> list[str]:
        """Say how to get the main results that this condition lacks."""
        return [text for each in self.statistics if (text := each.advice(self.context))]

    def _scores_first(self) -> list[tuple[BuiltInStatistic, Any]]:
        return sorted(self.computed(), key=lambda pair: not pair[0].is_score)


class Summary:
    """The results of a whole analysis, as the statistics describe them.

    Attributes:
        results: What results.json holds.
        statistics: The built-in statistics, and then the user's.
    """

    def __init__(self, results: Mapping[str, Any]) -> None:
        self.results = dict(results)
        custom = self.results.get("custom_statistics", {})
        stored = (StoredStatistic(name, **description) for name, description in custom.items())
        self.statistics = (*STATISTICS, *stored)

    def condition(self, name: str, block: Block, tables: Tables | None = None) -> ConditionResults:
        """Describe one condition's results, from before or after exclusion."""
        context = Context(block, self.results["machine"], tables or {})
        nobody_left = name not in self.results["conditions"]
        return ConditionResults(name, context, self.statistics, nobody_left)

    def blocks(self) -> dict[str, Block]:
        """Return each condition's results. Where nobody is left, they are from before exclusion."""
        return {**self.results.get("conditions_before_exclusion", {}), **self.results["conditions"]}

    def conditions(self) -> Iterator[ConditionResults]:
        """Describe each of the `blocks`."""
        return (self.condition(name, block) for name, block in self.blocks().items())

    def overall_findings(self) -> list[Markup]:
        """Return the findings that span several conditions."""
        return [text for each in self.statistics for text in each.overall_findings(self.results)]

    def comparison_sentences(self) -> list[Markup]:
        """Return a sentence for each t-test, and for each effect of an ANOVA."""
        return [comparison_sentence(test) for test in self.results["comparisons"]]
