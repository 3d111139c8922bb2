import pytest
import sympy

from dimsolve import Bounds, Conflict, Context, InvalidInput, Reason, Stride
from dimsolve.decide.runtime import RUNTIME, Runtime
from dimsolve.expr.syntax.sympy_bridge import to_sympy


@pytest.fixture(autouse=True)
def without_z3():
    """Everything here is within reach of the solver's own steps."""
    token = RUNTIME.set(Runtime(run_smt=lambda query: pytest.fail(f"Z3 was asked:\n{query.script}")))
    yield
    RUNTIME.reset(token)


@pytest.mark.parametrize(
    ("facts", "claim"),
    [
        ([], "(n + (-n) % 64) % 16 == 0"),
        ([], "n // 3 // 5 == n // 15"),
        ([], "ceildiv(n, 2) + n // 2 == n"),
        ([], "(n*n*n - n) % 6 == 0"),
        ([], "min(a, b) + max(a, b) == a + b"),
        (["b > 0", "c > 0"], "(a*b*c) % (b*c) == 0"),
        (["row < h", "col < w"], "(row*w + col) // w == row and row*w + col < h*w"),
        (["block < ceildiv(n, 128)"], "128*block < n"),
        (["n % 6 == 4", "n % 10 == 8"], "n % 30 == 28"),
        (["a <= b", "c >= 1"], "a // c <= b // c"),
        (["h % 2 == 0", "h >= 2"], "h // (h // 2) == 2"),
        (["batch*seq == batch*other", "batch > 0"], "seq == other"),
        (["broadcastable(a, 48)", "broadcastable(a, 64)"], "a == 1"),
        (["(h + 6) % 32 < 8"], "4*((h + 30) // 32) == (h + 6) // 8"),
    ],
)
def test_proofs(facts, claim):
    assert Context().check(claim, given=facts)
    assert Context().check(f"not ({claim})", given=facts).verdict == "never"


@pytest.mark.parametrize(
    ("facts", "expr", "form"),
    [
        ([], "(h - 1) // 2 + 1", "ceildiv(h, 2)"),
        ([], "n - 8*(n // 8)", "n % 8"),
        ([], "n + (8 - n % 8) % 8", "8*ceildiv(n, 8)"),
        ([], "n // 8 - 8*(n // 64)", "(n // 8) % 8"),
        (["m >= 1"], "(n % m) // 2", "(n % m) // 2"),
        (["m >= 1"], "(n % m + 1) // 2", "ceildiv(n % m, 2)"),
        ([], "h*w + h + w + 1", "(h + 1)*(w + 1)"),
        ([], "s10 + s2 + 0", "s2 + s10"),
        ([], "min(a + c, b + c) - c", "min(a, b)"),
        ([], "h // 4 - (h - 4) // 8", "h // 8 + 1"),
        ([], "select(t % 2 == 1, t + 1, t) // 2", "ceildiv(t, 2)"),
        (["n % 8 == 0"], "8*(n // 8)", "n"),
        (["a <= b", "b <= c"], "max(a, c)", "c"),
        (["broadcastable(a, b)", "a > 1"], "broadcast(a, b)", "a"),
        (["a*b == 12"], "a*b*c", "12*c"),
        (["0 <= c <= 1", "1 <= d <= 2", "-c*c < c"], "broadcast(d, c)", "d"),
    ],
)
def test_short_forms(facts, expr, form):
    assert Context().resolve(expr, given=facts).expr == form


@pytest.mark.parametrize("expr", ["select(t % 2 == 0, max(-t, 0), 0)", "select(t % 3 == 1, max(t, -7) - t, 0)"])
def test_what_one_case_knows_of_a_symbol_stays_in_that_case(expr):
    context = Context()
    context.declare("t", min=None)
    form = context.resolve(expr).expr
    for size in range(-20, 5):
        assert context.is_equal(form, expr, given=[f"t == {size}"])


def test_a_short_form_keeps_the_guard_that_keeps_it_defined():
    context = Context()
    form = context.resolve("select(b == 0 or a // b > 2, 0, a % b) + 0")
    assert form.requires == context.resolve(form.expr).requires == ()


@pytest.mark.parametrize(
    ("facts", "expr", "low", "high"),
    [
        ([], "(-n) % 8", 0, 7),
        ([], "a - b", None, None),
        (["h % 32 == 0", "20 < h < 700"], "h", 32, 672),
        (["n >= 1"], "(n + 9) // (n + 1)", 1, 5),
        (["a + b <= 10"], "a*b", 0, 25),
        (["a < b"], "a - b", None, -1),
        (["a >= 2", "broadcastable(a, b)"], "b", 1, None),
        (["a % 5 == 2", "b == 3*a"], "b // 2", 3, None),
    ],
)
def test_exact_bounds(facts, expr, low, high):
    assert Context().bounds(expr, given=facts) == Bounds(low, high, exact=True)


@pytest.mark.parametrize(
    ("facts", "expr", "modulus", "remainder"),
    [
        ([], "12*a + 18*b + 7", 6, 1),
        ([], "n*(n + 1)", 2, 0),
        (["n == 8 or n == 24"], "n", 16, 8),
        (["n == 5"], "n", 0, 5),
    ],
)
def test_strides(facts, expr, modulus, remainder):
    assert Context().stride(expr, given=facts) == Stride(modulus, remainder)


def test_a_conditional_proof_is_not_a_yes():
    context = Context()
    answer = context.check("(a*n) // n == a")
    assert (answer.verdict, answer.requires, bool(answer)) == ("always", ("n != 0",), False)
    assert context.check("c == 0 or n // n == 1").requires == ("c == 0 or n != 0",)
    assert context.check("n == 0 or n // n == 1")
    assert context.check("a // 0 == 1").reason == "undefined"
    context.assume("n > 0")
    assert context.check("(a*n) // n == a")


def test_explanations_name_only_what_is_needed_and_examples_cover_what_is_connected():
    context = Context()
    for fact in ("n == 8*k", "k < m", "far > 3"):
        context.assume(fact)
    assert context.check("n % 4 == 0", explain=True).because == (Reason("n == 8*k", None),)
    answer = context.check("n % 16 == 0", explain=True)
    for sizes, remainder in (answer.example, 0), (answer.counterexample, 8):
        assert sizes.keys() == {"n", "k", "m"}
        assert sizes["n"] == 8 * sizes["k"] and sizes["k"] < sizes["m"] and sizes["n"] % 16 == remainder


def test_given_facts_hold_for_one_question():
    context = Context()
    assert context.is_gt_one("n", given=["n % 4 == 2"])
    assert context.is_gt_one("n").verdict == "sometimes"
    with pytest.raises(Conflict):
        context.bounds("n", given=["n > 3", "n < 2"])
    assert context.stores() == Context().stores()


def test_sympy_goes_in_and_comes_out():
    n, m = sympy.symbols("N S")
    context = Context()
    context.assume(sympy.Eq(sympy.Mod(n, 4), 0))
    assert context.is_equal(4 * sympy.floor(n / 4), n)
    assert context.check(sympy.Piecewise((n, n > m), (m, True)) - sympy.Max(n, m) <= 0)
    assert context.resolve(sympy.ceiling(m / 2)).sympy.subs(sympy.Symbol("S", integer=True), 7) == 4
    with pytest.raises(InvalidInput):
        context.resolve(n / 2)


@pytest.mark.parametrize(
    "text",
    ["(2*(n % 3)) % 5", "truncmod(n - 7, 3)*abs(n - 4)", "select(n > 2 and n != 5, n // 2, -n)", "broadcast(n, 1)"],
)
def test_the_sympy_bridge_loses_nothing(text):
    context, expr = Context(), to_sympy(text)
    assert context.is_equal(expr, text)
    for size in range(7):
        assert expr.subs(sympy.Symbol("n", integer=True), size) == context.resolve(text, given=[f"n == {size}"]).value
