"""What happens when the solver's own steps are not enough, or its host interrupts it."""

import contextlib
import random
import subprocess
import sys
from collections import Counter

import pytest

from dimsolve import Context, InvalidInput
from dimsolve.context import solver_of
from dimsolve.decide.admission import Facts
from dimsolve.decide.budget import Budget, OutOfEffort
from dimsolve.decide.runtime import RUNTIME, BackendLost, Runtime, SmtReply
from dimsolve.decide.search import z3_backend
from dimsolve.decide.search.models import Search
from dimsolve.decide.search.witnesses import WitnessFinder
from tests.core.source import needs_source
from tests.fuzz import cases

FERMAT = "x**3 + y**3 == z**3"


@contextlib.contextmanager
def runtime(**hooks):
    token = RUNTIME.set(Runtime(**hooks))
    try:
        yield
    finally:
        RUNTIME.reset(token)


def lost(_):
    raise BackendLost


@needs_source
def test_z3_alone_agrees_with_brute_force(monkeypatch):
    def give_up(*_):
        raise OutOfEffort

    monkeypatch.setattr(Search, "_explore", give_up)
    monkeypatch.setattr(WitnessFinder, "model", lambda *_: None)
    replies = Counter()

    def counted(query):
        reply = z3_backend.run(query)
        replies[reply.status] += 1
        return reply

    with runtime(run_smt=counted):
        for seed in range(70):
            cases.run(cases.random_case(random.Random(seed)))
    assert replies["sat"] > 30 and replies["unsat"] > 5


def test_a_model_from_z3_is_not_believed_until_it_is_evaluated():
    with runtime(run_smt=lambda query: SmtReply("sat", dict.fromkeys(query.variables, 2))):
        assert Context(1).check(FERMAT).verdict == "unknown"


def test_a_fact_that_cannot_be_settled_marks_only_the_answers_connected_to_it():
    context = Context(1)
    context.checkpoint("before")
    with runtime(run_smt=lambda _: SmtReply("effort")):
        assert not context.assume(FERMAT).verified
        assert not context.assume("w == x + 1").verified
        proof, open_question = context.check("w > x"), context.check("x > 1")
        assert (proof.verdict, proof.verified) == ("always", False)
        assert (open_question.reason, open_question.verified) == ("effort", False)
        assert not context.bounds("x").exact
        assert context.check("other > 1").to_dict() == {"verdict": "sometimes"}
    context.restore("before")
    assert context.check("x > 1").to_dict() == {"verdict": "sometimes"}


def test_an_unverified_fact_that_leaves_no_model_makes_answers_unknown():
    context = Context()
    assert not context.assume("a*a == 2*b*b + 1 and 3 < a < 17", effort=0).verified
    assert context.check("a > 8").reason == "inconsistent"


def test_an_unverified_fact_with_a_model_is_settled_by_a_later_question():
    context = Context()
    assert not context.assume("p*q == 101*103 and p > 1 and q > 1", effort=0).verified
    assert context.check("p == 101").to_dict() == {"verdict": "sometimes"}


def test_replay_refuses_nothing():
    context = Context()
    with context._solver.trusting():
        context.assume("a > 3")
        context.assume("a < 2")
    assert len(context.stores().facts) == 2
    assert context.check("a > 0").reason == "inconsistent"


def test_a_lost_backend_is_unknown_for_a_question_and_an_error_for_a_fact():
    context = Context(1)
    with runtime(run_smt=lost):
        assert context.check(FERMAT).reason == "deadline"
        with pytest.raises(BackendLost):
            context.assume(FERMAT)
    assert context.stores() == Context().stores()


def test_the_deadline_is_a_reason_of_its_own():
    with runtime(seconds_per_op=0):
        assert Context(1).check(FERMAT).reason == "deadline"


def test_an_interrupted_op_leaves_the_context_as_it_was():
    context = Context(1)
    context.assume("x < y")
    before = context.stores()
    with runtime(on_progress=lambda: lost(None)), pytest.raises(BackendLost):
        context.assume(f"{FERMAT} and w == y")
    assert context.stores() == before
    assert context.check("x + 1 == y").verdict == context.check("w == y").verdict == "sometimes"


def test_charging_is_what_stops_a_loop():
    budget = Budget()
    with pytest.raises(OutOfEffort, match="effort"):
        while True:
            budget.charge(1000)
    budget.start(1)
    with pytest.raises(OutOfEffort, match="effort"):
        budget.charge_number(1 << 1_000_000)


def test_symbols_of_one_search_branch_never_share_a_multiplier():
    context = Context()
    context.declare("e", None)
    context.assume("b == 1")
    context.assume("e == truncdiv(b - f, 4) % g")
    assert context.check(f"(g + f*g) % {2**63} != 1 or broadcast(g, a) >= 2").verdict == "sometimes"


@needs_source
def test_a_fact_whose_consequences_are_too_many_is_stored_without_them(monkeypatch):
    apply = Facts._apply

    def derive_in_vain(facts, entry, derives=True):
        accepted = apply(facts, entry, derives)
        if derives:
            raise OutOfEffort
        return accepted

    monkeypatch.setattr(Facts, "_apply", derive_in_vain)
    for seed in range(50):
        cases.run(cases.random_case(random.Random(seed)))


def test_a_fact_that_cannot_be_read_in_time_is_refused_whole():
    context = Context()
    with runtime(seconds_per_op=0), pytest.raises(InvalidInput, match="more work"):
        context.assume(" + ".join(f"x{i} // 3" for i in range(500)) + " <= y")
    assert context.stores() == Context().stores()


def python(program, **env):
    return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, check=True).stdout


def test_an_easy_answer_loads_neither_sympy_nor_z3():
    program = (
        "import sys, dimsolve; dimsolve.Context().check('n % 4 == 0', True, given=['n == 8*k']); print(*sys.modules)"
    )
    assert not {b"sympy", b"z3", b"numpy", b"pydantic"} & set(python(program).split())


ANSWERS = """
import random, dimsolve
from tests.fuzz import cases, terms
for seed in range(80):
    context, (ranges, steps) = dimsolve.Context(), cases.random_case(random.Random(seed))
    for name, ends in ranges.items():
        context.declare(name, *ends)
    for kind, term in steps:
        try:
            text = terms.text(term)
            print(context.check(text, True) if kind in ("check", "explain") else getattr(context, kind)(text))
        except dimsolve.DimsolveError as error:
            print(error)
    print(context.stores())
"""


def test_answers_are_the_same_bytes_under_any_hash_seed(pytestconfig):
    outputs = {python(ANSWERS, PYTHONHASHSEED=seed, PYTHONPATH=str(pytestconfig.rootpath)) for seed in "012"}
    assert len(outputs) == 1 and b"counterexample={" in outputs.pop()


def test_a_replayed_fact_that_left_no_model_is_forgotten_with_its_scope():
    context = Context()
    context.assume("n >= 4")
    with context.scope():
        with solver_of(context).trusting():
            context.assume("n < 2")
        assert context.check("n >= 3").reason == "inconsistent"
    assert context.check("n >= 3")


def test_a_question_that_runs_out_of_effort_still_lists_all_that_it_takes_for_granted():
    answer = Context().resolve("1 // select(p*q == 101*103 and p > 1 and q > 1, 1, 0) + 1 // z", effort=0)
    assert answer.requires[-1] == "z != 0"
