"""`fork`, `export` and SMT-LIB."""

import contextlib
import itertools
import json

import pytest
import z3
from hypothesis import given
from hypothesis import strategies as st

from dimsolve import Conflict, Context, InvalidInput
from tests.tensors.brute import NAMES, build, claims, examples, exprs, fact_lists, lows

tensor_names = st.sampled_from(["x", "y"])
dims = st.lists(st.sampled_from([None, 2, "a", "b", "c", "a + b", "c - 1"]), min_size=1, max_size=2)
sizes = st.lists(st.sampled_from([1, 4, "a", "b", "2*c"]), max_size=2)
marks = st.sampled_from(["p", "q"])


def op(name, /, **fields):
    return st.fixed_dictionaries({"op": st.just(name), **fields})


ops = st.one_of(
    op("assume", fact=claims | st.just("a == b + c"), label=st.sampled_from([None, "node"])),
    op("declare", name=st.sampled_from(NAMES), max=st.sampled_from([None, 9])),
    op("declare", name=st.sampled_from(NAMES), min=st.sampled_from([None, -2, 2])),
    op("add_range", expr=exprs, max=st.just(12)),
    op("tensor", name=tensor_names, shape=dims, dtype=st.sampled_from([None, "int8"]), role=st.just("input")),
    op("tensor", name=tensor_names, shape=dims, label=st.just("layer")),
    op("alias", name=tensor_names, of=tensor_names),
    op("reshape", shape=sizes | tensor_names, to=sizes.map(lambda to: [*to, -1])),
    op("broadcast_shapes", shapes=st.lists(sizes | tensor_names, max_size=2)),
    *(op(name, name=marks) for name in ("checkpoint", "checkpoint", "restore", "release")),
)


def run(context, script, errors=()):
    for fields in script:
        with contextlib.suppress(*errors):
            getattr(context, fields["op"])(**{key: item for key, item in fields.items() if key != "op"})
    return context


def rebuilt(context, default_min):
    return run(Context(default_min), json.loads(json.dumps(context.export(default_min))))


@examples(50)
@given(st.lists(ops, min_size=3, max_size=9), st.sampled_from([0, 0, 1, None]), claims)
def test_copies_give_the_same_answers_back_through_every_checkpoint(script, default_min, claim):
    original = run(Context(default_min), script, (Conflict, InvalidInput))
    exact = [original.fork(), rebuilt(original, default_min)]
    elsewhere = rebuilt(original, 2)
    for checkpoint in [None, *reversed(original.describe().checkpoints)]:
        for context in (original, *exact, elsewhere) if checkpoint else ():
            context.restore(checkpoint)
            context.release(checkpoint)
        symbols = original.describe().symbols
        for copy in exact:
            assert copy.export(default_min) == original.export(default_min)
            assert copy.describe().symbols == symbols
            assert copy.check(claim).verdict == original.check(claim).verdict
        assert elsewhere.describe().symbols == symbols
        if set(NAMES) <= set(symbols):
            assert elsewhere.check(claim).verdict == original.check(claim).verdict


def test_the_ops_alone_carry_default_min():
    context = Context(default_min=1)
    context.assume("total == past + seq")
    copy = run(Context(), context.export())
    assert copy.check("total >= 2")
    assert copy.resolve("total").expr == "past + seq"


def test_a_second_declaration_is_not_late_under_another_default_min():
    context = Context(default_min=None)
    context.declare("n", min=2)
    context.declare("n", min=-5, max=9)
    assert run(Context(), context.export()).bounds("n") == context.bounds("n")


def test_a_fork_is_independent():
    context = Context()
    context.tensor("x", [None])
    fork = context.fork()
    fork.tensor("x", [4])
    context.tensor("y", [1])
    assert (context.shape("x").shape, fork.shape("x").shape) == (("x.dim0",), (4,))
    assert list(fork.describe().tensors) == ["x"]


def test_a_fork_made_inside_a_scope_outlives_it():
    context = Context()
    with context.scope():
        context.tensor("x", ["n - 2"])
        fork = context.fork()
    assert fork.check("n >= 2")
    assert fork.describe().checkpoints == ()


def z3_reading(context):
    solver = z3.SimpleSolver()
    solver.from_string(context.to_smtlib())
    return z3.And(*solver.assertions())


def admits(formula, sizes):
    fixed = [(z3.Int(name), z3.IntVal(size)) for name, size in sizes.items()]
    return z3.is_true(z3.simplify(z3.substitute(formula, *fixed)))


@examples(25)
@given(fact_lists, lows)
def test_z3_reads_the_same_models(facts, low):
    context, models = build(facts, low, low + 3)
    formula = z3_reading(context)
    points = (dict(zip(NAMES, point, strict=True)) for point in itertools.product(range(low, low + 4), repeat=3))
    assert [sizes for sizes in points if admits(formula, sizes)] == models
    assert not admits(formula, models[0] | {"a": low - 1})


@pytest.mark.parametrize(
    "form", ["a // b", "a % b", "ceildiv(a, b)", "truncdiv(a, b)", "truncmod(a, b)", "broadcast(a, b, -2)"]
)
def test_smtlib_rounds_as_the_notation_does(form):
    context, models = build([f"c == {form}"], -3, 3)
    formula = z3_reading(context)
    assert all(admits(formula, model) and not admits(formula, model | {"c": model["c"] ^ 1}) for model in models)
    assert not admits(formula, {"a": 0, "b": 0, "c": 0})


def test_names_and_labels_stay_text_in_smtlib():
    names = [
        "div",
        "and",
        "floordiv",
        "a|b",
        "a\\b",
        "x) (assert false",
        "größe",
        "1",
        "12",
        "_",
        "let",
        "select",
        "Int",
    ]
    names += ["true", "a;b", "-", "<=", "@k", "e", "pi", "two\nlines", "mod", "if", "store", "par", "min2", "a"]
    context = Context()
    for size, name in enumerate(names):
        context.assume(f"min(`{name}`, 99) // -1 == -{size}", label="\n(assert false) ; \r(assert false)")
    context.tensor("\n(assert false)", [1])
    solver = z3.Solver()
    solver.from_string(context.to_smtlib())
    assert solver.check() == z3.sat
    model = solver.model()
    assert sorted(model[size].as_long() for size in model if size.arity() == 0) == list(range(len(names)))
