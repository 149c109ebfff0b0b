"""Print an analysis in a few lines."""

from collections.abc import Mapping
from typing import Any

from duckrabbit.cli.terminal import note, say, warn

_MOST_PRINTED, _MOST_NAMED = 12, 5


def summarise(results: Mapping[str, Any]) -> None:
    """Print the notes, each condition's finding and the comparisons, from `Analysis.results`."""
    from duckrabbit.analysis.data.factors import ALL
    from duckrabbit.analysis.summary import Summary

    summary = Summary(results)
    conditions = [condition for condition in summary.conditions() if not condition.nobody_left]
    for text in results["notes"]:
        note(text)
    for condition in conditions[:_MOST_PRINTED]:
        prefix = "" if condition.name == ALL else f"{condition.name}: "
        for line in (condition.finding().striptags(), *condition.terminal_lines()):
            say(prefix + line)
    for advice in dict.fromkeys(text for condition in conditions for text in condition.advice()):
        note(advice)
    for sentence in (*summary.overall_findings(), *summary.comparison_sentences()[:_MOST_PRINTED]):
        say(sentence.striptags())
    _warn_about_left_out(results)


def _warn_about_left_out(results: Mapping[str, Any]) -> None:
    dropped = {
        each["participant"]: each["reason"]
        for test in results["comparisons"]
        for each in test["dropped"]
    }
    if dropped:
        named = "; ".join(f"{name} {why}" for name, why in list(dropped.items())[:_MOST_NAMED])
        warn(f"{len(dropped)} participant(s) left out of a comparison: {named}.")
    if count := len(results["excluded"]):
        left = "" if results["conditions"] else ", which leaves nobody"
        warn(f"{count} participant(s) excluded{left}. The report says why, and shows everyone too.")
