import itertools
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dimsolve import Context, InvalidInput, Limits
from dimsolve.expr.syntax import Parser, Undefined, defined, evaluate, show, substitute, symbol
from dimsolve.limits import REPLAY_LIMITS
from tests.fuzz import terms

NAMES = ["a", "b", "c"]
SIZES = st.fixed_dictionaries(dict.fromkeys(NAMES, st.integers(-6, 6)))


def value(node, sizes):
    try:
        return evaluate(node, sizes)
    except Undefined:
        return None


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.randoms(use_true_random=True), SIZES, st.booleans())
def test_reading_printing_and_definedness_agree_with_plain_integers(rng, sizes, is_claim):
    term = (terms.claim if is_claim else terms.expression)(rng, NAMES, 4)
    node, expected = Parser().read(terms.text(term)), terms.value(term, sizes)
    assert value(node, sizes) == expected
    assert value(Parser().read(show(node)), sizes) == expected
    assert evaluate(defined(node), sizes) == (expected is not None)


@pytest.mark.parametrize(
    "text",
    ["-a**2", "-a // 2", "a - b - c", "a // b // c", "a // b * c", "a * -b % 3", "2 * a % 3", "a < b <= c", "- -a"],
)
def test_precedence_is_pythons(text):
    sizes = {"a": 7, "b": 2, "c": 3}
    assert evaluate(Parser().read(text), sizes) == eval(text, {}, sizes)


@pytest.mark.parametrize("name", ["p2o.Dim.0", "größe", "批量", "आकार", "lambda", "N", "min", "input:0 dim 1", "and"])
def test_any_name_is_printed_so_that_it_reads_back(name):
    form = Context().resolve(f"`{name}` + `{name}`").expr
    assert evaluate(Parser().read(form), {name: 5}) == 10


def test_a_name_is_the_same_however_its_accents_are_encoded():
    assert Context().check("gro\u0308ße == größe")


@pytest.mark.parametrize(
    ("claim", "code", "column"),
    [
        ("a + * b == 1", "syntax_error", 5),
        ("a == ", "syntax_error", 5),
        ("(a + 1 == 2", "syntax_error", 1),
        ("a b", "syntax_error", 3),
        ("2n == 4", "syntax_error", 2),
        ("`a == 1", "syntax_error", 1),
        ("a == $", "syntax_error", 6),
        ("", "syntax_error", 1),
        ("h / 2 == 1", "ambiguous_division", 3),
        ("h == 0.5", "ambiguous_division", 6),
        ("frob(a) == 1", "unknown_function", 1),
        ("ceildiv(a) == 1", "bad_arity", 1),
        ("(a < b) + 1 == 2", "type_mismatch", 1),
        ("a > 1 and b", "type_mismatch", 11),
        ("a + 1", "type_mismatch", 1),
        ("a ** b == 1", "bad_exponent", 6),
        ("a ** 65 == 1", "exponent_too_large", 6),
        ("__import__('os') == 1", "unknown_function", 1),
        ("9" * 101 + " == a", "literal_too_large", 1),
        ("(" * 201 + "a" + ")" * 201 + " == a", "nested_too_deep", 201),
        ("((2**64)**64)**64 > a", "constant_too_large", None),
        ("((a**64)**64)**64 > a", "exponent_too_large", None),
        ("a + " * 70_000 + "a > 0", "expression_too_long", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_text_is_refused_with_its_cause_and_column(claim, code, column):
    with pytest.raises(InvalidInput) as refused:
        Context().check(claim)
    assert (refused.value.code, refused.value.column) == (code, column)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.resolve(1.5),
        lambda c: c.resolve(True),
        lambda c: c.check(None),
        lambda c: c.check(["a > 1"]),
        lambda c: c.check("a > 1", effort=-1),
        lambda c: c.check("a > 1", given=7),
        lambda c: c.declare(""),
        lambda c: c.declare("a", min="1"),
        lambda c: c.add_range("a", max=10**100),
        lambda c: c.assume("a > 1", label=3),
        lambda c: c.restore("nowhere"),
    ],
)
def test_bad_arguments_are_refused_and_change_nothing(call):
    context = Context()
    with pytest.raises(InvalidInput):
        call(context)
    assert context.stores() == Context().stores()


def test_a_constant_that_substitution_makes_too_large_is_refused():
    context = Context()
    context.add_equal("a", 10**99)
    with pytest.raises(InvalidInput, match="1000 digits"):
        context.assume("b == a**64")
    assert context.stores().symbols == ("a",)


@pytest.mark.parametrize("expr", ["(10**50)**4", "7 - 3**64*7**64*11**64*13**64", "n - 5**64*7**64*9**64*n*m"])
def test_a_constant_longer_than_a_literal_is_printed_so_that_it_reads_back(expr):
    context = Context(None)
    (rule,) = context.add_equal("x", expr).substitutions
    assert context.is_equal(rule.expr, expr) and context.is_equal(context.resolve("x").expr, expr)


@pytest.mark.parametrize(
    "tail", ["-x>1", "x//2%3 == 1", "x*-y - -3 <= 4", "NOT -x > 1", "floor(1e-2*x) > 1", "4mod 3 = x"]
)
def test_spacing_does_not_change_what_is_read(tail):
    text = f"max(a, 2)*(b // 3) - c_1 % 4 >= 0 and {tail}"
    assert Parser().read(text) is Parser().read(text.replace(" ", "\t"))


def test_the_commonest_texts_are_read_as_the_grammar_reads_them():
    def read(text):
        try:
            return Parser().read(text)
        except InvalidInput as error:
            return error.code

    forms = ["{}", "{} < n", "1 <= {} <= 8", "a*{} == b + 1", "a // 2 != {}%3", "max({}, 1)", "Mod(a, {})", "{}(a, b)"]
    for form, leaf in itertools.product(forms, ["a", "007", "not", "true", "int_oo", "or_", "min", "1e3", "Eq", "in"]):
        assert read(form.format(leaf)) == read(f"\t{form.format(leaf)}"), (form, leaf)


def test_the_limit_on_facts_is_a_setting():
    context = Context(limits=Limits(facts=1))
    context.assume("a > 1")
    with pytest.raises(InvalidInput, match="at most 1 facts"):
        context.assume("b > 1")


DEEPEST = "max(1, 1 + " * 199 + "a" + ")" * 199


@pytest.mark.parametrize(
    "text", [DEEPEST, "a" + " // b" * 990, "select(a > 0 or 1 // a > 0, 1 // " * 99 + "b" + ", 0)" * 99]
)
def test_the_passes_over_the_deepest_trees_leave_the_recursion_limit_alone(text):
    limit = sys.getrecursionlimit()
    node = Parser().read(text)
    assert substitute(node, {"a": symbol("c")}) is Parser(REPLAY_LIMITS).read(re.sub(r"\ba\b", "c", show(node)))
    assert node.names[0] == "a"
    assert evaluate(defined(node), {"a": 1, "b": 1}) and evaluate(node, {"a": 1, "b": 1}) in (1, 200)
    assert sys.getrecursionlimit() == limit


def test_the_deepest_expression_is_answered():
    assert Context().check(f"{DEEPEST} > a")


def test_the_widest_expressions_are_answered():
    names = [f"s{i}" for i in range(5_000)]
    context = Context()
    assert context.check(f"{' + '.join(names)} >= s7")
    assert context.check(f"max({', '.join(names)}) >= s4000")
    assert context.check(f"{'*'.join(names)} > 0").verdict == "sometimes"
    assert context.resolve("(a+b+c+d+e+f+g+h)**64").expr == "(a + b + c + d + e + f + g + h)**64"
