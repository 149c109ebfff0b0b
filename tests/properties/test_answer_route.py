"""Whatever is sent, in whatever order: the table holds each trial's first accepted answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from visitors import Host

import duckrabbit as dr
from duckrabbit.design.protocol.messages import Answer

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
VALID = st.fixed_dictionaries(
    {"choices": st.tuples(st.integers(0, 9)).map(list), "rt_ms": st.floats(0, 1e7)}
)
ARBITRARY_FIELDS = st.dictionaries(
    st.sampled_from([*Answer.model_fields, "participant"]), JSON, max_size=2
)
SENDS = st.tuples(st.integers(0, 1), st.integers(0, 11), VALID, st.just({}) | ARBITRARY_FIELDS)


@pytest.fixture
def host(study):
    host = Host(study)
    with host.start(hosting={"requests_per_second": 10_000}).stack:
        yield host


@given(st.lists(SENDS, min_size=1, max_size=15))
def test_the_first_accepted_answer_stands_and_nothing_else_is_stored(host, sends):
    visitors, kept = [host.visitor(), host.visitor()], {}
    for visitor in visitors:
        visitor.consent()
    for who, number, valid, arbitrary in sends:
        visitor, body = visitors[who], valid | arbitrary
        reply = visitor.answer(number, **body)
        allowed = (404,) if number in (0, 11) else (200,)
        assert reply.status_code in allowed + (422,) * bool(arbitrary)
        if reply.status_code == 200:
            assert reply.json() == {"first": (visitor.id, number) not in kept}
            label = visitor.shown[number]["buttons"][body["choices"][0]]
            kept.setdefault((visitor.id, number), (label, body["rt_ms"]))
    stored = dr.export_trials(host.folder).itertuples()
    assert {(row.participant, row.trial): (row.response, row.rt_ms) for row in stored} == kept
    for visitor in visitors:
        left = [trial["number"] for trial in visitor.session()["remaining"]]
        assert left == [number for number in range(1, 11) if (visitor.id, number) not in kept]
        visitor.withdraw()


@given(st.binary(max_size=40) | JSON)
def test_a_body_that_is_no_answer_is_refused_with_a_reason(host, body):
    (visitor := host.visitor()).consent()
    reply = visitor.call("PUT", "trials/1/answer", body)
    assert (reply.status_code, type(reply.json()["detail"])) == (422, str)
    assert visitor.session()["answered"] == 0
