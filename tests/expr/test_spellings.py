"""Other tools' spellings, each compared with what it means in that tool, written in plain Python."""

import itertools
import math
from fractions import Fraction as F

import pytest
import sympy

from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax.evaluate import Undefined, evaluate
from dimsolve.expr.syntax.parser import Parser
from dimsolve.expr.syntax.printer import show

POINTS = list(itertools.product(range(-7, 8), repeat=2))

PADDLE = {
    "Add(a, -b, -1)": lambda a, b: a - b - 1,
    "Mul(a, --b, 2)": lambda a, b: 2 * a * b,
    "Div(a, b)": lambda a, b: int(F(a, b)),
    "-Max(a, b, 2)": lambda a, b: -max(a, b, 2),
    "Broadcast(a, 1, a)": lambda a, b: a,
}
PYTORCH = {
    "-((a//b))": lambda a, b: -(a // b),
    "(-1)*(PythonMod(a, b))": lambda a, b: -(a % b),
    "ModularIndexing(a, 2, b)": lambda a, b: a // 2 % b,
    "Where(a > b, a, 3)": lambda a, b: a if a > b else 3,
    "(a if a > b else 3)": lambda a, b: a if a > b else 3,
    "TruncToInt(0.5*ToFloat(a))": lambda a, b: int(a / 2),
    "math.trunc(0.50000000000000000*torch.sym_float(a))": lambda a, b: int(a / 2),
    "FloorToInt(FloatTrueDiv(ToFloat(a), 2.0))": lambda a, b: a // 2,
    "CeilToInt(IntTrueDiv(a, b))": lambda a, b: math.ceil(F(a, b)),
    "TruncToInt(FloatPow(ToFloat(a), 2.0))": lambda a, b: a * a,
    "math.trunc(torch.sym_float(a) ** 2.0000000000000000)": lambda a, b: a * a,
    "PowByNatural(a, 3)": lambda a, b: a**3,
    "RoundToInt(IntTrueDiv(a, b))": lambda a, b: round(F(a, b)),
    "round(a / 2)": lambda a, b: round(a / 2),
    "math.trunc(10*round(a / 4, 1))": lambda a, b: int(10 * round(F(a, 4), 1)),
    "TruncToInt(TruncToFloat(1.5*ToFloat(a)))": lambda a, b: int(1.5 * a),
    "TruncToInt(Max(1.0, IntTrueDiv(a, b)))": lambda a, b: int(max(1, F(a, b))),
    "LShift(a, 2) + RShift(b, 1)": lambda a, b: (a << 2) + (b >> 1),
    "BitwiseFn_bitwise_and(a, 3) + 9*BitwiseFn_bitwise_and(-4, b)": lambda a, b: (a & 3) + 9 * (b & -4),
    "torch.sym_ite(torch.sym_not(a > b), torch.sym_max(a, 1), torch.sym_min(b, 1))": (
        lambda a, b: min(b, 1) if a > b else max(a, 1)
    ),
}
JAX = {
    "- 2*a^2*b + floordiv(- a, b)": lambda a, b: -2 * a * a * b + -a // b,
    "mod(a, b)^2": lambda a, b: (a % b) ** 2,
    "non_negative(a - b)": lambda a, b: max(a - b, 0),
}
TVM = {
    "T.Div(a, b)": lambda a, b: int(F(a, b)),
    "T.Mod(a, b)": lambda a, b: a - b * int(F(a, b)),
    "T.FloorMod(a, b)": lambda a, b: a % b,
    "T.Sub(T.int64(1), T.Mul(T.int8(-3), T.uint32(2)))": lambda a, b: 7,
    'T.Cast("int64", a) + T.Cast("int32", a < b)': lambda a, b: a + (a < b),
    'T.Cast("bool", a)': lambda a, b: a != 0,
    'T.Cast("int64", T.ceil(T.Cast("float32", a) / T.float32(2.0)))': lambda a, b: math.ceil(a / 2),
    'T.Cast("int64", T.Cast("float32", a) * T.float32(1.5))': lambda a, b: int(a * 1.5),
    "a + 1 << T.int64(2) >> 1 == b": lambda a, b: a + 1 << 2 >> 1 == b,
    "b < a >> 1": lambda a, b: b < a >> 1,
    "T.shift_right(T.bitwise_not(a), 1)": lambda a, b: ~a >> 1,
    "T.And(T.bool(True), T.likely(not a < b))": lambda a, b: a >= b,
    "T.if_then_else(b != 0, a // b, 0)": lambda a, b: a // b if b else 0,
}
MLIR = {
    "(-a) floordiv 4 - (b mod 3) * 2": lambda a, b: -a // 4 - b % 3 * 2,
    "-(a ceildiv b) + b * -2": lambda a, b: -math.ceil(F(a, b)) - 2 * b,
}
MEANINGS = PADDLE | PYTORCH | JAX | TVM | MLIR


def value_or_none(compute):
    try:
        return compute()
    except (Undefined, ZeroDivisionError):
        return None


def assert_means(text, meaning, points=POINTS):
    node = Parser().read(text)
    reread = Parser().read(show(node))
    for a, b in points:
        expected = value_or_none(lambda: meaning(a, b))  # noqa: B023
        for tree in (node, reread):
            assert value_or_none(lambda: evaluate(tree, {"a": a, "b": b})) == expected, (a, b)  # noqa: B023


@pytest.mark.parametrize("text", MEANINGS)
def test_a_spelling_has_its_tools_value(text):
    assert_means(text, MEANINGS[text])


A, B = sympy.symbols("a b", integer=True)
SYMPY = [
    sympy.floor(A / B**2),
    sympy.floor(B**-2),
    sympy.ceiling(sympy.Max(A / 2, B / 3, 1)),
    sympy.floor(sympy.Min(A / B, B / 3)),
    sympy.floor(sympy.Abs(A / 2 - B)),
    sympy.floor(3 * sympy.Mod(A / 2, 3)),
    sympy.floor(5 * sympy.frac(A / 3)),
    sympy.sign(A - B),
    sympy.sign(A / 3 - B / 2),
    -sympy.Mod(A, B),
    sympy.Piecewise((A, A > B), (B, B > 2), (0, True)),
    sympy.Piecewise((A, A > B), (B, B > 2)),
    sympy.floor(sympy.Piecewise((A / 2, A > B), (B / 3, True)) + sympy.Rational(1, 2)),
    sympy.Implies(A > 1, B > 1),
    sympy.Equivalent(A > 1, B > 1, A > B),
    sympy.ITE(A > 1, B > 1, B < 0),
    sympy.Or(sympy.Not(sympy.And(A > 1, B > 1)), sympy.Eq(A, 3)),
]


@pytest.mark.parametrize("expr", SYMPY, ids=str)
def test_what_sympy_prints_has_sympys_value(expr):
    def meaning(a, b):
        value = expr.xreplace({A: sympy.Integer(a), B: sympy.Integer(b)})
        return bool(value) if value in (sympy.true, sympy.false) else None if value is sympy.nan else int(value)

    assert_means(str(expr), meaning, itertools.product((-5, -2, 0, 1, 3, 4), (-3, -1, 1, 2, 5)))


def test_the_dense_indicator_follows_the_strides_in_ascending_order():
    def dense(sizes, strides):
        expected = 1
        for size, stride in sorted(zip(sizes, strides, strict=True), key=lambda dim: dim[1]):
            if size != 1 and stride != expected:
                return 0
            expected *= size
        return 1

    node = Parser().read("IsNonOverlappingAndDenseIndicator(a, b, c, x, y, z)")
    for point in itertools.product(range(3), range(1, 4), range(1, 3), range(4), range(4), (1, 2, 6)):
        assert evaluate(node, dict(zip("abcxyz", point, strict=True))) == dense(point[:3], point[3:])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Mul(S0, 1 / (S1))", "a // b"),
        ("max(n/2, 1)", "a // b"),
        ("n**-1", "a // b"),
        ("PowByNatural(2, n)", "literal integer"),
        ("1 << n", "literal integer"),
        ("BitwiseFn_bitwise_and(n, 5)", "mask"),
        ("BitwiseFn_bitwise_xor(n, 2)", "bit operations"),
        ('T.Cast("int8", n)', "int8"),
        ("T.Cast(n, n)", "quotes"),
        ("T.Broadcast(n, 4)", "vector"),
        ("T.round(n / 2)", "ties"),
        ("floor(sqrt(n))", "rational"),
        ("Piecewise(n, n > 1)", r"'\('"),
        ("(a > 1) ^ (b > 1)", "claim"),
        ("n & 7", "claim"),
        ("Pow(" * 4 + "9" + ", 64)" * 4, "digits"),
    ],
)
def test_a_form_with_no_exact_equal_is_refused_with_the_reason(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        Parser().read(text)
