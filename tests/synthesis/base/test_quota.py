from collections import Counter

from duckrabbit.synthesis.base.quota import Quota, next_attempts


def test_passes_grow_with_success_and_a_costly_method_makes_no_spares():
    easy, hopeless = Quota(("a", ""), 5000, 5), Quota(("b", ""), 5000, 5)
    passes = 0
    while attempts := next_attempts([easy, hopeless], 10**6, 0, 0, 16):
        passes += 1
        for attempt in attempts:
            [easy, hopeless][attempt.quota].record("confidence" if attempt.target == "b" else "")
    assert (easy.planned, hopeless.planned, passes) == (5000, 5, 5)
    unlucky = Quota(("a", ""), 1, 9, failures=Counter(confidence=3))
    assert [len(next_attempts([unlucky], 99, 0, 0, batch)) for batch in (1, 16)] == [1, 4]
