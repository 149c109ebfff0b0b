"""The Methods paragraph. It describes the analyses that were run, and no others."""

from duckrabbit.analysis.base.number_format import counted
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.data.prepare import CHOICE
from duckrabbit.analysis.summary import Summary

_INTERVALS = (
    "Tests were two-tailed, at α = .05. Unless stated otherwise, 95% confidence intervals treat "
    "participants and stimuli as crossed random samples, by a two-way jackknife with "
    "Satterthwaite’s degrees of freedom."
)
_TESTS = {
    "between-participant t-test": "Separate groups were compared by Student’s t-test, with Cohen’s "
    "d from the pooled SD.",
    "within-participant t-test": "Conditions within participants were compared by paired t-tests, "
    "with d from the SD of the differences.",
    "ANOVA": "Analyses of variance used type II sums of squares on each participant’s rates, and "
    "left out participants who lacked a cell.",
}
_EXCLUSION_RULES = {
    "min_trials": "fewer than {} trials",
    "min_median_rt": "a median response time under {:g} ms",
    "min_mean_rt": "a mean response time under {:g} ms",
    "max_catch_errors": "more than {} failed catch trials",
}


def methods_paragraph(summary: Summary) -> str:
    """Return the paragraph as plain text."""
    results = summary.results
    blocks = (results["conditions"] or results["conditions_before_exclusion"]).values()
    computed = [each for each in summary.statistics if any(each.name in block for block in blocks)]
    answered = any(block["n_missed"] < block["n_trials"] for block in blocks)
    tests = " ".join(test["test"] for test in results["comparisons"])

    sentences = [f"Data were analysed with duckrabbit {results['versions']['duckrabbit']}."]
    if results["simulated"]:
        sentences.append(
            "Simulated observers were analysed as participants, and never pooled with people."
        )
    if results["machine"]:
        sentences.append(f"The machine’s label was the answer of {results['machine']}.")
    sentences += [
        _exclusions(results),
        "Catch and practice trials counted in no result, and a missed trial counted as a "
        "disagreement.",
    ]
    if answered and any(statistic.task == CHOICE for statistic in computed):
        sentences.append(_INTERVALS)
    sentences += [statistic.methods for statistic in computed if statistic.methods]
    sentences += [text for name, text in _TESTS.items() if name in tests]
    return " ".join(sentences)


def _exclusions(results: Block) -> str:
    limits = results["exclusion_rules"]
    rules = [text.format(limits[name]) for name, text in _EXCLUSION_RULES.items() if name in limits]
    planned = f"Participants were to be excluded for {' or '.join(rules)}. " if rules else ""
    if not results["excluded"]:
        return f"{planned}Nobody was excluded."
    count = counted(len(results["excluded"]), "participant was", "participants were")
    return f"{planned}In all, {count} excluded, and results were computed with and without them."
