"""Signs of bots and of poor displays."""

from dataclasses import replace

import pytest
from made_up import LABEL_TRIAL

from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol.to_table import exclusion_reason, flags


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (lambda n: {}, []),
        (lambda n: {"rt_ms": 100 + 10 * n}, ["very fast answers"]),
        (lambda n: {"rt_ms": 1500 + n}, ["very even response times"]),
        (lambda n: {"rt_ms": 7000 + 150 * n}, ["very even response times"]),
        (lambda n: {"response": "n2"}, ["always the same button"]),
        (lambda n: {"pasted": n == 3}, ["pasted text"]),
        (lambda n: {"pixel_ratio": 1 + n // 6}, ["zoom or screen changed"]),
    ],
)
def test_signals_are_flagged_and_exclude_nobody(changes, expected):
    trials = [replace(LABEL_TRIAL, number=n) for n in range(12)]
    given = {
        n: {"response": f"n{n % 3 + 1}", "rt_ms": 800 + 90 * n} | changes(n) for n in range(12)
    }
    assert flags(trials, given) == expected
    assert exclusion_reason(trials, given, Exclude()) == ""
