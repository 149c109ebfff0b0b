"""Mean agreement: how often participants choose the machine's label."""

from collections.abc import Iterator

from markupsafe import Markup

from duckrabbit.analysis.base.built_in import Context
from duckrabbit.analysis.base.number_format import counted, interval
from duckrabbit.analysis.base.phrases import html, share_with_baseline
from duckrabbit.analysis.base.score import Score
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.inference.intervals import ALPHA


class Agreement(Score):
    """The mean over participants of the share of their responses that equal `machine_label`."""

    name = "agreement"
    title = "Mean agreement with the machine"
    description = "agreement with the machine"
    exclusions_header = "Mean agreement"
    methods = (
        "Agreement is the share of a participant’s trials on which they chose the machine’s label, "
        "averaged over participants; chance is the mean of one over the number of options. "
        "One-sample t-tests against chance treat the stimuli as fixed."
    )

    def finding(self, result: Block, context: Context) -> Iterator[Markup]:
        # A pair study reports the pair outcomes as its finding instead.
        if "pairs" in context.block:
            return
        (low, high), chance = result["ci"], result["chance"]
        they = "They"
        if result["n_trials"] < context.block["n_trials"]:
            they = f"On the {counted(result['n_trials'], 'trial')} with a machine label, they"
        yield html(
            "{} chose {} {}.",
            they,
            f"the label of {context.machine}" if context.machine else "the machine's label",
            share_with_baseline(result["mean"], result["ci"], "chance", chance),
        )
        if "guidance" in context.block:
            yield html("An even split between an image's two targets would score 50%.")
        if chance is not None and low <= chance <= high:
            # The t-test takes the images as fixed, and the interval does not.
            if result["p"] is not None and result["p"] < ALPHA:
                yield html(
                    "That differs from chance on these images, but need not on others like them."
                )
            else:
                yield html("That cannot be told from chance.")

    def footnotes(self, result: Block, context: Context) -> Iterator[str]:
        if ci := result["ci_participants_only"]:
            yield (
                f"Over {context.observer}s alone, the interval of mean agreement would be "
                f"{interval(ci)}."
            )
        if len(result["ci_over"]) < 2:
            single = "stimulus" if "participant" in result["ci_over"] else "participant"
            yield f"There is only one {single}, so no interval says anything about others."
        if n_unlabelled := context.block["n_trials"] - result["n_trials"]:
            trials_have = counted(n_unlabelled, "trial has", "trials have")
            yield f"{trials_have} no machine label, and cannot count toward agreement."
        if "guidance" in context.block:
            yield (
                "Where the machine's label is one of an image's two targets, an even split between "
                "them scores 50%."
            )

    def advice(self, context: Context) -> str:
        block = context.block
        # Only forced choices have an entropy. Studies with targets have another main result.
        if "entropy" not in block or block.keys() & {"guidance", "pairs"}:
            return ""
        cures = []
        if not block.keys() & {"agreement", "accuracy"}:
            cures.append(
                "For agreement with a machine, give "
                '`Reading(columns={"machine_label": "NAME"})` or `machine=`.'
            )
        if block["chance"] is None:
            cures.append(
                "For the chance level, list the labels on offer with "
                '`Reading(options=["A", "B", "..."])`'
            )
        return " ".join(cures)
