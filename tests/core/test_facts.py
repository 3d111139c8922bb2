import itertools
import pickle

import pytest

from dimsolve import Conflict, Context, InputRange, InvalidInput, Reason


def context_with(*facts, default_min=0):
    context = Context(default_min)
    for fact in facts:
        context.assume(fact)
    return context


def rules(accepted):
    return [(rule.symbol, rule.expr) for rule in accepted.substitutions]


def refusal(context, fact):
    before = context.stores()
    with pytest.raises(Conflict) as refused:
        context.assume(fact)
    assert context.stores() == before
    return refused.value


def test_a_symbol_is_replaced_once_by_older_ones_or_a_constant():
    context, heard = Context(), []
    context.on_substitution(lambda rule: heard.append((rule.symbol, rule.expr)))
    assert rules(context.assume("p == q")) == [("q", "p")]
    assert rules(context.assume("r == 2*q")) == [("r", "2*p")]
    assert rules(context.assume("q == 3")) == [("p", "3")]
    assert heard == [("q", "p"), ("r", "2*p"), ("p", "3")]
    assert context.resolve("r").value == 6


def test_a_new_symbol_defined_by_a_compound_counts_as_newest():
    context = Context()
    assert rules(context.assume("total == past + seq")) == [("total", "past + seq")]
    assert context.resolve("total").expr == "past + seq"


def test_an_older_symbol_survives_even_when_it_is_the_multiple():
    context = Context()
    context.declare("n")
    assert rules(context.assume("n == 8*k")) == [("k", "n // 8")]
    assert context.check("n % 4 == 0")
    assert rules(context.assume("k == 3")) == [("n", "24")]


def test_a_refused_fact_calls_no_callback():
    context, heard = context_with("a + b <= 3"), []
    context.on_substitution(heard.append)
    refusal(context, "a == b and b == 2")
    assert heard == []


@pytest.mark.parametrize("facts", list(itertools.permutations(["a > 1", "b >= 4", "broadcastable(a, b)"])))
def test_the_stores_feed_each_other_in_any_order(facts):
    context = context_with(*facts[:2])
    assert len(context.assume(facts[2]).substitutions) == 1
    assert context.is_equal("a", "b")
    assert (context.bounds("a").min, context.input_range("a").min) == (4, 4)


def test_a_chain_of_broadcasts_collapses_from_either_end():
    context = context_with(*[f"broadcastable(d{i}, d{i + 1})" for i in range(300)])
    for i in reversed(range(301)):
        context.add_gt_one(f"d{i}")
    assert context.resolve("d300").expr == "d0"


def test_a_long_chain_of_equalities_needs_no_recursion():
    context = Context()
    for i in range(3_000):
        context.declare(f"d{i}")
    for i in reversed(range(2_999)):
        context.add_equal(f"d{i + 1}", f"d{i}")
    assert context.resolve("d2999").expr == "d0"


def test_contradictory_facts_are_refused_with_their_labels():
    context = Context()
    context.add_gt_one("a", label="conv_3")
    context.assume("c  <  9")
    context.assume("a==b", label="add_1")
    conflict = refusal(context, "b == 1")
    assert conflict.conflict == (Reason("a > 1", "conv_3"), Reason("a==b", "add_1"))
    assert str(conflict) == "'b == 1' contradicts 'a > 1' (conv_3) and 'a==b' (add_1)."
    assert pickle.loads(pickle.dumps(conflict)).to_dict() == conflict.to_dict()


def test_a_conflict_lists_the_declared_ranges_that_it_uses_and_no_others():
    context = Context()
    context.declare("a", 0, 8, label="input")
    context.declare("b", 0, 100)
    context.assume("b <= a")
    assert refusal(context, "b > 50").conflict == (Reason("0 <= a <= 8", "input"), Reason("b <= a", None))


def test_a_conflict_through_a_long_chain_is_irreducible():
    chain = [f"d{i} < d{i + 1}" for i in range(60)]
    conflict = refusal(context_with(*chain, "d7 < other", "d3 < d9 + 5"), "d60 <= d0")
    assert conflict.irreducible
    assert [reason.fact for reason in conflict.conflict] in (chain, [*chain[:3], *chain[9:], "d3 < d9 + 5"])


def test_a_later_equality_keeps_a_stated_range():
    context = Context()
    context.add_range("b", 4, 128)
    context.add_range("a", 1, 256)
    context.add_equal("a", "b")
    assert context.input_range("a") == context.input_range("b") == InputRange(4, 128, True)
    assert context.input_range("c") == InputRange(None, None, False)


def test_gt_one_on_both_sides_of_a_broadcast_equates_them():
    context = Context(default_min=1)
    context.add_gt_one("a")
    context.add_broadcastable("a", "b")
    assert rules(context.add_gt_one("b")) == [("b", "a")]


@pytest.mark.parametrize("claim", ["broadcast(a, b) == max(a, b)", "5*a > 1", "a + b > 1", "a*b >= a"])
def test_no_rule_assumes_that_a_size_is_not_zero(claim):
    assert context_with("broadcastable(a, b)").check(claim).verdict == "sometimes"
    assert context_with("broadcastable(a, b)", default_min=1).check(claim)


def test_an_equality_of_compounds_is_a_class_too():
    context = context_with("a*b == c*d", "e == a", "e > 1", "broadcastable(e, c)")
    context.add_range("a*b", max=64)
    stores = context.stores()
    assert [set(members) for members in stores.equal] == [{"a", "e"}, {"a*b", "c*d"}]
    assert (stores.gt_one, stores.broadcastable) == (("a",), (("a", "c"),))
    assert context.is_equal("2*c*d", "e*b + a*b")
    assert context.input_range("c*d").max == 64


def test_a_fact_asserts_that_it_is_defined():
    context = context_with("a // b >= 0", "broadcast(c, d) >= 0")
    assert context.check("b != 0") and context.is_broadcastable("c", "d")


@pytest.mark.parametrize(("fact", "implied"), [("a <= c", True), ("a < c", False), ("a + 1 > a", True)])
def test_a_fact_that_adds_nothing_says_so(fact, implied):
    assert context_with("a <= b", "b <= c").assume(fact).implied is implied


def test_declare_is_the_only_way_below_the_default_and_must_come_first():
    context = context_with("a < 5")
    with pytest.raises(InvalidInput, match="before its first fact"):
        context.declare("a", min=-1)
    assert context.check("u >= 0")
    context.declare("u", min=None)
    assert context.check("u >= 0").verdict == "sometimes"
    context.declare("u", min=-3, max=7)
    assert (context.bounds("u").min, context.bounds("u").max) == (-3, 7)
    with pytest.raises(Conflict):
        context.declare("v", min=3, max=2)


def test_checkpoints_are_savepoints():
    context = Context()
    context.checkpoint("x")
    context.assume("a > 1")
    context.checkpoint("y")
    context.assume("a > 2")
    context.checkpoint("x")
    context.assume("a > 3")
    context.restore("x")
    assert context.bounds("a").min == 3
    context.release("x")
    context.restore("x")
    assert context.stores() == Context().stores()
    with pytest.raises(InvalidInput, match="no checkpoint named 'y'"):
        context.restore("y")


def test_only_what_can_still_be_undone_is_kept_for_undoing():
    context = context_with(*[f"a{i} < b{i}" for i in range(200)])
    assert len(context._solver.trail._log) < 200
    with context.scope():
        context.assume("a0 == 5")
        context.assume("a1 == 6")
    assert context.check("a0 == 5").verdict == "sometimes" and context.check("a199 < b199")


def test_what_a_scope_proved_ends_with_it():
    context = context_with("t == a + b")
    with context.scope():
        context.assume("a == 8*k and b == 16")
        assert context.check("t % 8 == 0")
        assert context.resolve("t % 8 + a").expr == "a"
    assert context.check("t % 8 == 0").verdict == "sometimes"
    assert context.check(f"{context.resolve('t % 8 + a').expr} == (a + b) % 8 + a")


def test_joining_two_long_chains_of_inequalities_shifts_one_of_them():
    context = context_with(*[f"d{i} < d{i + 1}" for i in range(1_200) if i != 600])
    assert context.assume("d600 < d601").verified
