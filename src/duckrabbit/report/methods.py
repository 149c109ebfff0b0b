"""A methods paragraph that describes the analyses that were run, and no others."""

from collections.abc import Mapping
from typing import Any

from duckrabbit.analysis.base.number_format import counted

_INTERVALS = (
    "Tests were two-tailed, at α = .05. Unless stated otherwise, 95% confidence intervals treat "
    "participants and stimuli as crossed random samples, by a two-way jackknife with "
    "Satterthwaite’s degrees of freedom."
)
_BY_BLOCK = {
    "agreement": "Agreement is the share of a participant’s trials on which they chose the "
    "machine’s label, averaged over participants; chance is the mean of one over the number of "
    "options. One-sample t-tests against chance treat the stimuli as fixed.",
    "above_chance": "Following Zhou and Firestone (2019), we also counted the participants and "
    "stimuli above chance, with those exactly at chance counting half. We tested each share "
    "against the one that guessing would produce in this design (Dujmović et al., 2020), with "
    "exact binomial tests and intervals.",
    "per_stimulus": "Each stimulus was tested against chance by an exact binomial test, with and "
    "without Holm’s correction. Intervals of the skew and of the part of the effect that "
    "the top stimuli carry come from resampling stimuli.",
    "pairwise": "Pairwise agreement is the share of all pairs of observers of one stimulus who "
    "gave it the same label.",
    "model_ranking": "Models were ranked by the share of participants’ answers that they matched, "
    "against the share that another participant matched on the same stimuli.",
    "error_consistency": "Error consistency is Cohen’s κ on right and wrong answers, averaged over "
    "pairs of observers (Geirhos et al., 2020).",
    "shape_bias": "Shape bias is the share of answers for the shape, among those for the shape or "
    "the texture of a conflicting image (Geirhos et al., 2019).",
    "guidance": "Following Wei et al. (2025), a stimulus is a failure if its two targets got under "
    "80% of its answers, a success if they got at least 80% and each at least 10%, and biased "
    "otherwise; the intervals of these shares are exact binomial ones over stimuli.",
    "pairs": "A pair’s trial is a success if the partners chose different targets, biased if they "
    "chose the same one, and a failure if either chose neither. The targeted ratio is the share of "
    "successes in which each chose their own target.",
    "entropy": "Entropy is that of the observed shares of a stimulus’s answers, without a "
    "small-sample correction, and its interval is over stimuli.",
    "best_worst": "For each group of images we counted how often each was chosen as the best and "
    "as the worst, with exact binomial 95% intervals.",
    "free_labels": "Free labels were matched without regard to letter case, and each counted once "
    "for a participant; their 95% intervals are exact binomial ones.",
}
_BY_TEST = {
    "between-participant t-test": "Separate groups were compared by Student’s t-test, with Cohen’s "
    "d from the pooled SD.",
    "within-participant t-test": "Conditions within participants were compared by paired t-tests, "
    "with d from the SD of the differences.",
    "ANOVA": "Analyses of variance used type II sums of squares on each participant’s rates, and "
    "left out participants who lacked a cell.",
}
_RULES = {
    "min_trials": "fewer than {} trials",
    "min_median_rt": "a median response time under {:g} ms",
    "min_mean_rt": "a mean response time under {:g} ms",
    "max_catch_errors": "more than {} failed catch trials",
}


def methods_paragraph(results: Mapping[str, Any]) -> str:
    """Return plain text."""
    blocks = (results["conditions"] or results["conditions_before_exclusion"]).values()
    tests = " ".join(test["test"] for test in results["comparisons"])
    sentences = [
        f"Data were analysed with duckrabbit {results['versions']['duckrabbit']}.",
        "Simulated observers were analysed as participants, and never pooled with people."
        * results["simulated"],
        f"The machine’s label was the answer of {results['machine']}." * bool(results["machine"]),
        _exclusions(results),
        "Catch and practice trials counted in no result, and a missed trial counted as a "
        "disagreement.",
        _INTERVALS * any("responses" in block for block in blocks),
        *(text for name, text in _BY_BLOCK.items() if any(name in block for block in blocks)),
        *(text for name, text in _BY_TEST.items() if name in tests),
    ]
    return " ".join(filter(None, sentences))


def _exclusions(results: Mapping[str, Any]) -> str:
    asked = results["exclusion_rules"]
    rules = [text.format(asked[name]) for name, text in _RULES.items() if name in asked]
    rule = f"Participants were to be excluded for {' or '.join(rules)}. " * bool(rules)
    if not results["excluded"]:
        return f"{rule}Nobody was excluded."
    count = counted(len(results["excluded"]), "participant was", "participants were")
    return f"{rule}In all, {count} excluded, and results were computed with and without them."
