"""`cases` and `join`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dimsolve import Context, InvalidInput, join
from tests.tensors.brute import build, examples, exprs, fact_lists, leaves, lows, satisfies, value

broadcasts = st.one_of(
    st.builds("broadcast({}, {})".format, exprs, leaves),
    st.builds("broadcast(a, b, {}) + {}".format, leaves, exprs),
    st.builds("select({} > 1, broadcast({}, c), 0)".format, leaves, exprs),
)


@examples(60)
@given(fact_lists, st.lists(broadcasts, min_size=1, max_size=2))
def test_cases_are_feasible_disjoint_and_covering(facts, expressions):
    context, models = build(facts)
    result = context.cases(expressions)
    assert result.complete
    used = set()
    for model in models:
        expected = [value(expr, model) for expr in expressions]
        assert satisfies(result.requires, model) == (None not in expected)
        if None not in expected:
            [case] = [case for case in result.cases if satisfies(case.when, model)]
            assert [value(expr, model) for expr in case.exprs] == expected
            assert not any("broadcast(" in expr for expr in case.exprs)
            used.add(case)
    assert len(used) == len(result.cases)


def test_there_is_one_case_for_each_way_to_stretch():
    context = Context()
    context.add_broadcastable("a", "b")
    found = [(case.when, case.exprs) for case in context.cases(["broadcast(a, b)", "2*broadcast(b, a)"]).cases]
    assert [when for when, _ in found] == [("a == b",), ("a == 1", "b != 1"), ("b == 1", "a != 1")]
    assert len(context.cases(["broadcast(a, b)"], given=["a > 1"]).cases) == 2
    assert context.cases(["broadcast(a, b)"], given=["a > 1", "b > 1"]).cases[0].to_dict() == {
        "when": [],
        "exprs": ["a"],
    }
    assert len(context.cases(["broadcast(a, 1)"]).cases) == 1


def test_a_symbol_defined_by_a_broadcast_is_split():
    context = Context()
    context.assume("c == broadcast(a, b)")
    assert [case.exprs for case in context.cases(["c"]).cases] == [("a",), ("b",), ("a",)]


def test_cases_stop_at_the_limit():
    many = [f"broadcast(a{i}, b{i})" for i in range(12)]
    result = Context().cases(many, limit=5)
    assert (len(result.cases), result.complete) == (5, False)
    assert Context().cases(many[:1], limit=3).complete


def arm(*facts, **tensors):
    context = Context()
    for fact in facts:
        context.assume(fact)
    for name, shape in tensors.items():
        context.tensor(name, shape, "float32", "output")
    return context


@examples(30)
@given(st.lists(st.tuples(fact_lists, lows, exprs), min_size=2, max_size=3))
def test_a_join_admits_every_model_of_every_arm(recipes):
    arms = [build([*facts, f"{dim} >= 0"], low, 3) for facts, low, dim in recipes]
    dims = [dim if context.check(f"{dim} >= 0") else 2 for (context, _), (_, _, dim) in zip(arms, recipes, strict=True)]
    for (context, _), dim in zip(arms, dims, strict=True):
        context.tensor("t", [dim])
    before = [context.export() for context, _ in arms]
    joined = join(*(context for context, _ in arms))
    assert [context.export() for context, _ in arms] == before
    facts = [reason.fact for reason in joined.describe().facts]
    for (_, models), dim in zip(arms, dims, strict=True):
        for model in models:
            sizes = model | {"t.dim0": value(dim, model)}
            assert satisfies(facts, sizes)
            assert value(joined.shape("t").shape[0], sizes) == sizes["t.dim0"]
        assert joined.bind(sizes=models[0]).ok


def test_a_join_keeps_equalities_hulls_and_strides():
    joined = join(arm("m == n", "n == 8"), arm("m == 24", "n == 24"))
    assert joined.check("m == n and 8 <= m <= 24 and m % 8 == 0")
    assert joined.values("m").values == (8, 24)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        (["a*b <= 100"], ["a*b <= 200"], "a*b <= 200"),
        (["a < b"], ["a == b"], "a <= b"),
        (["a == b + 1"], ["a == b + 3"], "b < a <= b + 3 and (a - b) % 2 == 1"),
        (["a*b % 8 == 0"], ["a*b % 12 == 0"], "a*b % 4 == 0"),
        (["broadcastable(a, b)"], ["a == 1"], "broadcastable(a, b)"),
        (["t == p + s"], ["p == 0", "t == s"], "t == p + s"),
        (["k <= n", "n <= 4"], ["k <= 6"], "k <= 6"),
    ],
)
def test_a_join_keeps_what_holds_on_both_arms(first, second, kept):
    assert join(arm(*first), arm(*second)).check(kept)


def test_a_symbol_that_an_arm_lacks_has_the_default_range_there():
    signed = Context()
    signed.declare("u", -5, -1)
    assert join(signed, Context()).bounds("u").to_dict() == {"min": -5, "max": None, "exact": True}


def test_a_join_keeps_shared_tensors_with_fresh_symbols_where_dims_differ():
    first = arm("m == n", y=["n", 16, "k"], z=[16], only_here=[1])
    first.checkpoint("open")
    joined = join(first, arm(y=["m", 48, "k"], z=[48]))
    assert joined.shape("y").shape == ("m", "y.dim1", "k")
    assert joined.same_shape("z", ["y.dim1"])
    assert joined.values("y.dim1").values == (16, 48)
    described = joined.describe()
    assert (list(described.tensors), described.checkpoints, described.tensors["y"].role) == (["y", "z"], (), "output")


def test_a_join_keeps_the_labels_of_shared_facts():
    base = Context()
    base.assume("n % 8 == 0", label="stem")
    other = base.fork()
    other.assume("n <= 64")
    assert [reason.label for reason in join(base, other).check("n != 4", explain=True).because] == ["stem"]


def test_arms_that_disagree_are_an_error():
    integers = Context()
    integers.tensor("y", [1], "int8")
    for other, cause in [(Context(default_min=1), "default_min"), (arm(y=[1, 2]), "rank"), (integers, "dtype")]:
        with pytest.raises(InvalidInput, match=cause):
            join(arm(y=[1]), other)


def test_a_join_of_long_chains_keeps_what_both_imply():
    arms = Context(), Context()
    for gap, arm in enumerate(arms, 1):
        arm.assume(f"x0 % {4 * gap} == 0 and x60 <= {1000 * gap}")
        for i in range(60):
            arm.assume(f"x{i} + {gap} <= x{i + 1}")
    joined = join(*arms)
    assert joined.check("x0 % 4 == 0 and x30 < x31 and 60 <= x60 <= 2000")
    assert joined.check("x30 + 2 <= x31").verdict == joined.check("x60 <= 1000").verdict == "sometimes"
