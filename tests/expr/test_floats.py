"""Arithmetic that is printed as floating point, against this machine's own."""

import math
import random

import numpy as np
import pytest
import sympy

from dimsolve import Context, InvalidInput
from dimsolve.expr.syntax import Parser, Undefined, evaluate

f32 = np.float32
MEANINGS = {
    "TruncToInt(0.29*ToFloat(s))": lambda s: int(0.29 * s),
    "TruncToInt(0.333333333333333*ToFloat(s))": lambda s: int(1 / 3 * s),
    "TruncToInt(0.19047619047619*ToFloat(s))": lambda s: int(4 / 21 * s),
    "math.trunc(0.33333333333333298*torch.sym_float(s))": lambda s: int(0.333333333333333 * s),
    "CeilToInt(1.1*ToFloat(s))": lambda s: math.ceil(1.1 * s),
    "CeilToInt(0.1*ToFloat(s))": lambda s: math.ceil(0.1 * s),
    "math.floor(s*0.7*2.0)": lambda s: math.floor(s * 0.7 * 2.0),
    "int(s / 0.07)": lambda s: int(s / 0.07),
    "int(-21.0 / s)": lambda s: int(-21.0 / s),
    "round(0.35*s)": lambda s: round(0.35 * s),
    "FloorToInt(0.7*ToFloat(s) + 0.5)": lambda s: math.floor(0.7 * s + 0.5),
    "TruncToInt(IntTrueDiv(s, 49)*49.0)": lambda s: int(s / 49 * 49.0),
    "FloorToInt(FloatTrueDiv(ToFloat(s) - 1.0, 3.0))": lambda s: math.floor((s - 1.0) / 3.0),
    "CeilToInt(IntTrueDiv(s, 3))": lambda s: math.ceil(s / 3),
    "RoundToInt(IntTrueDiv(s, 6))": lambda s: round(s / 6),
    "TruncToInt(Max(1.0, Abs(0.57*ToFloat(s))))": lambda s: int(max(1.0, abs(0.57 * s))),
    "FloorToInt(round(s / 4, 1))": lambda s: math.floor(round(s / 4, 1)),
    "TruncToInt(Mod(ToFloat(s), 2.5))": lambda s: int(s % 2.5),
    "ToFloat(s) + 1": lambda s: float(s) + 1,
    "0.1*ToFloat(s) > 0.3": lambda s: 0.1 * s > 0.3,
    'T.Cast("int64", T.Cast("float32", s))': lambda s: int(f32(s)),
    'T.Cast("int64", T.Cast("float32", s) * T.float32(0.69999999999999996))': lambda s: int(f32(s) * f32(0.7)),
    'T.Cast("int32", T.ceil(T.Cast("float32", s) * T.float32(0.3)))': lambda s: math.ceil(f32(s) * f32(0.3)),
    'T.Cast("int64", T.floor(T.Cast("float32", s) / T.float32(3.0)) * T.float32(5.0))': (
        lambda s: int(np.floor(f32(s) / f32(3)) * f32(5))
    ),
}
RANDOM = random.Random(0)
SMALL = [*range(-110, 0, 5), *range(1, 110), *(100 * RANDOM.randrange(1, 9999) for _ in range(40))]
LARGE = [2**bits + step for bits in (23, 24, 25, 39, 52, 53, 54) for step in (-1, 0, 1, 3)]


@pytest.mark.parametrize("text", MEANINGS)
def test_the_value_is_the_machines_and_only_large_sizes_have_none(text):
    node = Parser().read(text)
    for size in SMALL + LARGE:
        try:
            assert evaluate(node, {"s": size}) == MEANINGS[text](size), size
        except Undefined:
            assert size in LARGE


@pytest.mark.parametrize(
    ("factor", "size", "value"), [("0.333333333333333", 9, 3), ("0.29", 100, 28), ("0.29", 700, 203)]
)
def test_a_known_size_gives_the_machines_value(factor, size, value):
    context = Context()
    context.assume(f"t == TruncToInt({factor}*ToFloat(s))")
    context.add_equal("s", size)
    assert context.resolve("t").value == value


def test_an_answer_requires_the_sizes_at_which_floats_are_exact():
    claim = 'T.Cast("int64", T.Cast("float32", n)) == n'
    answer = Context().check(claim)
    assert (answer.verdict, answer.requires) == ("always", ("abs(n) <= 16777216",))
    assert Context().check(claim, given=["n <= 4096"])
    assert Context().check(claim, given=["n == 16777217"]).verdict == "unknown"


def test_a_sympy_float_is_computed_as_sympy_does():
    s = sympy.Symbol("s")
    for factor, size in ((0.29, 100), (1 / 3, 9), (0.5, 7)):
        expr = sympy.floor(factor * s)
        assert Context().resolve(expr, given=[f"s == {size}"]).value == expr.subs(s, size)


@pytest.mark.parametrize("stated", [{"real": True}, {"negative": True}, {"integer": False}, {"nonpositive": True}])
def test_a_sympy_symbol_that_is_no_size_is_refused(stated):
    with pytest.raises(InvalidInput, match="assumptions"):
        Context().bounds(sympy.Symbol("m", **stated))


def test_sympy_dummies_keep_their_identity():
    first, second = sympy.Dummy("d"), sympy.Dummy("d")
    context = Context()
    assert context.is_equal(first, second).verdict == "sometimes"
    context.add_equal(second, first + 1)
    assert context.resolve(second).sympy == first + 1
