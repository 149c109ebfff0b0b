"""The loop, driven by a method whose proposals are scripted."""

import numpy as np
import pytest

import duckrabbit as dr
from duckrabbit.synthesis.engine.loop import cut_evenly


def scripted(proposals):
    class Scripted(dr.Method):
        default_models = ("digits/lenet",)

        def propose(self, attempts):
            return [proposals[min(each.number, len(proposals) - 1)] for each in attempts]

    return Scripted


def proposal_of(image, **more):
    return dr.Proposal(image[None] / 255, **more)


def test_each_attempt_gets_one_verdict_in_order(two_of_each):
    (three, other_three), five = two_of_each["3"], two_of_each["5"][0]
    script = [
        proposal_of(three, files={"kept.txt": b"a"}, records={"tries": 0}),
        proposal_of(three, files={"copy.txt": b"b"}, records={"tries": 1}),
        proposal_of(five),
        dr.Proposal(failure="gave_up", records={"tries": 3}),
        proposal_of(other_three),
    ]
    made = dr.synthesize(scripted(script), targets="3", count=2)
    (account,) = made.info["targets"]
    assert account["failures"] == {"near_copy": 1, "confidence": 1, "gave_up": 1}
    assert (account["accepted"], account["attempts"]) == (2, 5)
    assert np.array_equal(made.images(), [three, other_three])
    assert made.info["tries"] == [0, 1, 3]
    assert [path.name for path in (made.folder / "files").iterdir()] == ["kept.txt"]


def test_a_later_failure_in_a_shard_does_not_cost_an_earlier_success(two_of_each):
    script = [*map(proposal_of, two_of_each["3"]), dr.Proposal(failure="gave_up")]
    made = dr.synthesize(scripted(script), targets="3", count=3, settings={"patience": 1})
    assert np.array_equal(made.images(), two_of_each["3"])


@pytest.mark.parametrize(
    ("count", "most", "sizes"),
    [(15, 128, [15]), (17, 128, [8, 9]), (300, 128, [75] * 4), (3, 1, [1] * 3), (1, 16, [1])],
)
def test_a_pass_is_cut_evenly(count, most, sizes):
    parts = cut_evenly(range(count), most)
    assert [len(part) for part in parts] == sizes
    assert [n for part in parts for n in part] == list(range(count))
