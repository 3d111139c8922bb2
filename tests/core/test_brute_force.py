"""Random facts, conflicts, checkpoints, restores and questions, against brute force. `make fuzz` runs many more."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dimsolve
from tests.fuzz import cases


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.randoms(use_true_random=False))
def test_every_answer_agrees_with_brute_force(rng):
    cases.run(cases.random_case(rng))


def test_a_seeded_run_is_right_and_almost_never_unknown():
    tally = Counter()
    for seed in range(500):
        cases.run(cases.random_case(random.Random(seed)), tally)
    assert min(tally["always"], tally["never"], tally["sometimes"], tally["exact bounds"]) > 100
    assert tally["effort"] + tally["loose bounds"] + tally["unverified facts"] <= 2


def test_the_fuzzer_catches_a_wrong_answer_and_shrinks_it(monkeypatch):
    monkeypatch.setattr(dimsolve.Context, "check", lambda *_: dimsolve.Verdict("always"))
    steps = [("assume", (">=", "a", 0)), ("check", ("<", ("*", ("+", "a", 0), 1), 1))]
    case = {"a": (0, 3)}, steps
    with pytest.raises(AssertionError):
        cases.run(case)
    assert cases.shrunk(case)[1] == [("check", ("<", "a", 1))]
