"""An op holds to what its SymPy symbols were made with, as a call and as the JSON that a client sends."""

import json

import pytest
import sympy
import z3

from dimsolve import Context
from dimsolve.context.catalog import OPS
from dimsolve.context.wire import call_as_op, encode

P, E = sympy.Symbol("p", integer=True, positive=True), sympy.Symbol("e", even=True)


def both_ways(name, *args, **keywords):
    called, sent = Context(), Context()
    answer = getattr(called, name)(*args, **keywords).to_dict()
    assert sent.run([json.loads(encode(call_as_op(OPS[name], args, keywords)))]) == [answer]
    assert called.export() == sent.export()
    return called, answer


@pytest.mark.parametrize(
    ("name", "args", "wanted"),
    [
        ("check", (sympy.Symbol("q") % 2 <= P * P,), {"verdict": "always"}),
        ("is_gt_one", (2 * P,), {"verdict": "always"}),
        ("bounds", (P + 1,), {"min": 2}),
        ("stride", (E + 4,), {"modulus": 2}),
        ("values", (P, 2), {"values": [1, 2]}),
        ("region", ("max(i, 1 - p)", [{"name": "i", "extent": P + 1}]), {"min": "0"}),
    ],
)
def test_a_question_takes_them_as_given(name, args, wanted):
    context, answer = both_ways(name, *args)
    assert wanted.items() <= answer.items()
    assert context.export() == []


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("assume", (P <= 9,)),
        ("add_equal", (P, "q")),
        ("add_gt_one", (P + E,)),
        ("add_broadcastable", ("q", P)),
        ("add_range", (P, None, 9)),
    ],
)
def test_a_fact_states_them_too(name, args):
    context, _ = both_ways(name, *args, label="node")
    assert context.check("p >= 1")


@pytest.mark.parametrize(("least", "outcome"), [(1, z3.unsat), (2, z3.sat)])
def test_a_script_for_a_claim_holds_to_them(least, outcome):
    solver = z3.Solver()
    solver.from_string(Context().to_smtlib(claim=sympy.Ge(P, least, evaluate=False)))
    assert solver.check() == outcome
