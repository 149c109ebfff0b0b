"""What the page is sent, and which answers and events the server accepts from it."""

from dataclasses import replace

import pytest
from made_up import ANSWER_FIELDS, BEST_WORST_TRIAL, FREE_LABEL_TRIAL, LABEL_TRIAL

from duckrabbit.design.protocol import payloads


def test_the_page_sees_the_same_whatever_the_right_answer():
    other = replace(
        LABEL_TRIAL, stimulus="catch/dog/1", views=("catch/dog/1",), catch=True, repeat=True
    )
    other = replace(other, columns={"true_label": "n2", "condition": "competitive"})
    seen = {"number": 1, "kind": "label", "part": 0, "images": 1, "views": [0]}
    seen |= {"widget": "label_buttons"}
    assert (
        payloads.trial_payload(LABEL_TRIAL)
        == payloads.trial_payload(other)
        == seen | {"buttons": ["cat", "dog", "owl"]}
    )


@pytest.mark.parametrize(
    ("trial", "body"),
    [
        (LABEL_TRIAL, {}),
        (LABEL_TRIAL, {"choices": [3]}),
        (LABEL_TRIAL, {"choices": [-1]}),
        (LABEL_TRIAL, {"choices": [True]}),
        (LABEL_TRIAL, {"choices": [0, 1]}),
        (LABEL_TRIAL, {"choices": [0], "texts": ["a"]}),
        (LABEL_TRIAL, {"choices": [0], "response": "n1"}),
        (LABEL_TRIAL, {"choices": [0], "rt_ms": float("nan")}),
        (LABEL_TRIAL, {"choices": [0], "confidence": 1}),
        (replace(LABEL_TRIAL, confidence=5), {"choices": [0]}),
        (replace(LABEL_TRIAL, confidence=5), {"choices": [0], "confidence": 6}),
        (BEST_WORST_TRIAL, {"choices": [1, 1]}),
        (FREE_LABEL_TRIAL, {"texts": ["cat"]}),
        (FREE_LABEL_TRIAL, {"texts": ["cat", " "]}),
        (FREE_LABEL_TRIAL, {"texts": ["cat", "x" * 81]}),
        (FREE_LABEL_TRIAL, {"texts": ["cat", "\ud800"]}),
    ],
)
def test_an_answer_that_the_page_could_not_give_is_refused(trial, body):
    with pytest.raises(ValueError, match=r"^.{5,200}$"):
        payloads.checked_answer(trial, ANSWER_FIELDS | body)


@pytest.mark.parametrize("body", [None, [], {}, {"type": "focus"}, {"type": "\ud800"}])
def test_an_unknown_event_is_refused(body):
    with pytest.raises(ValueError, match=r"^.{5,200}$") as refusal:
        payloads.checked_event(body)
    assert str(refusal.value).encode()
