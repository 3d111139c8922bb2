"""Sizes that pass through floats, such as `math.ceil(n / 4)`, as integer arithmetic.

A double holds a fraction exactly if its denominator is a power of two and its numerator is at most 2**53. A value
is followed as such a fraction, and each step adds the limit that keeps it so. The last step before a rounding may
be inexact, where the error cannot carry the value across an integer.
"""

from __future__ import annotations

import abc
import functools
import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import sympy
from torch.utils._sympy import functions

from dimsolve.expr.syntax import Node, call, integer, product, total, within

_EXACT = 2**50  # with room for the errors of two steps
_QUOTIENTS = functions.IntTrueDiv, functions.FloatTrueDiv
_LARGEST_DENOMINATOR = 2**20
_MULTIPLES_TRIED = 2**14


class Untranslatable(Exception):
    """An expression that has no known meaning in integers."""


class _Rounding(NamedTuple):
    of_float: Callable[[float], int]
    of_quotient: Callable[[Node, Node], Node]


def _half_to_even(numerator: Node, denominator: Node) -> Node:
    raised, twice = call("+", call("*", 2, numerator), denominator), call("*", 2, denominator)
    half_up = call("//", raised, twice)
    return call("select", call("==", call("%", raised, twice), 0), call("*", 2, call("//", half_up, 2)), half_up)


ROUNDINGS = {
    functions.FloorToInt: _Rounding(math.floor, functools.partial(call, "//")),
    functions.CeilToInt: _Rounding(math.ceil, functools.partial(call, "ceildiv")),
    functions.TruncToInt: _Rounding(math.trunc, functools.partial(call, "truncdiv")),
    functions.RoundToInt: _Rounding(round, _half_to_even),
}


class _Exact(NamedTuple):
    numerator: Node
    denominator: int  # a power of two

    def over(self, denominator: int) -> Node:
        return _times(denominator // self.denominator, self.numerator)


class FloatReader(abc.ABC):
    def __init__(self) -> None:
        self.limits: list[Node] = []

    @abc.abstractmethod
    def tree(self, expr: Any) -> Node:
        """An integer expression's tree."""

    def rounded(self, kind: type, value: Any) -> Node:
        rounding = ROUNDINGS[kind]
        for quotient, *others in itertools.permutations(
            value.args if value.is_Add and len(value.args) == 2 else [value]
        ):
            if _is_quotient(quotient):
                return rounding.of_quotient(*self._quotient(quotient, *others))
        scale, scaled = value.as_coeff_Mul()
        if isinstance(scaled, functions.ToFloat) and Fraction(float(scale)).denominator > _LARGEST_DENOMINATOR:
            meant, greatest = _fraction_meant(float(scale), rounding.of_float)
            _, most_negative = _fraction_meant(-float(scale), rounding.of_float)
            size = self.tree(scaled.args[0])
            self.limits += [call(">=", size, -most_negative), call("<=", size, greatest)]
            return rounding.of_quotient(_times(meant.numerator, size), integer(meant.denominator))
        numerator, denominator = self._exact(value)
        return rounding.of_quotient(numerator, integer(denominator))

    def _quotient(self, value: Any, addend: Any = sympy.S.Zero) -> tuple[Node, Node]:
        """`a / b + c` is a multiple of `1 / b`, and is computed to within less than half of that."""
        scale, quotient = value.as_coeff_Mul()
        factor, (numerator, denominator) = Fraction(float(scale)), self.comparable(*quotient.args)
        numerator, denominator = _times(factor.numerator, numerator), _times(factor.denominator, denominator)
        if addend is not sympy.S.Zero:
            offset = self._exact(addend)
            scaled = self._limited(_times(offset.denominator, numerator))
            numerator = total([scaled, product([offset.numerator, denominator])])
            denominator = _times(offset.denominator, denominator)
        return self._limited(numerator), self._limited(denominator)

    def comparable(self, *values: Any) -> list[Node]:
        """The numerators over a common denominator."""
        fractions = [self._exact(value) for value in values]
        return [fraction.over(max(other.denominator for other in fractions)) for fraction in fractions]

    def _exact(self, value: Any) -> _Exact:
        if not is_float(value):
            return _Exact(self._limited(self.tree(value)), 1)
        if isinstance(value, functions.ToFloat):
            return self._exact(value.args[0])
        if value.is_Float:
            return _constant(Fraction(float(value)))
        if isinstance(value, _QUOTIENTS) and value.args[1].is_Number:
            return self._product(self._exact(value.args[0]), _constant(1 / Fraction(float(value.args[1]))))
        if value.is_Mul:
            return functools.reduce(self._product, map(self._exact, value.args))
        if value.is_Add and len(value.args) == 2:  # SymPy forgets the order in which more were added
            terms = [self._exact(term) for term in value.args]
            denominator = max(term.denominator for term in terms)
            return _Exact(self._limited(total(term.over(denominator) for term in terms)), denominator)
        raise Untranslatable

    def _product(self, left: _Exact, right: _Exact) -> _Exact:
        return _Exact(self._limited(product([left.numerator, right.numerator])), left.denominator * right.denominator)

    def _limited(self, value: Node) -> Node:
        if value.op != "int" or abs(value.value) > _EXACT:
            self.limits.append(within(value, -_EXACT, _EXACT))
        return value


def is_float(value: Any) -> bool:
    if value.is_Add or value.is_Mul:
        return any(map(is_float, value.args))
    return isinstance(value, (sympy.Float, functions.ToFloat, *_QUOTIENTS))


def _is_quotient(value: Any) -> bool:
    """Or one times a power of two, which changes no digit."""
    scale, scaled = value.as_coeff_Mul()
    return isinstance(scaled, _QUOTIENTS) and abs(math.frexp(float(scale))[0]) == 0.5


def is_regrouped(left: Any, right: Any, result: Any) -> bool:
    """Whether SymPy merged a float operation with an earlier one, so that a rounding is lost.

    It writes `n * 0.7 * 10` as `7.0*n`, which is 630 at 90, where the program computes a little less. Constants
    that are short binary fractions merge with no loss.
    """
    if not any(part.is_Add or part.is_Mul for part in (left, right)) or all(map(_has_short_factors, (left, right))):
        return False
    return set(result.args) not in ({left, right}, {left, -right})


def _has_short_factors(value: Any) -> bool:
    divisors = [quotient.args[1] for quotient in value.atoms(*_QUOTIENTS)]
    if not all(divisor.is_Number for divisor in divisors):
        return False
    factors = [Fraction(float(number)) for number in value.atoms(sympy.Float)]
    factors += [1 / Fraction(float(divisor)) for divisor in divisors]
    return all(abs(factor.numerator) <= 2**10 and 2**10 % factor.denominator == 0 for factor in factors)


def _constant(value: Fraction) -> _Exact:
    if value.denominator.bit_count() != 1 or value.denominator > _LARGEST_DENOMINATOR:
        raise Untranslatable
    return _Exact(integer(value.numerator), value.denominator)


def _times(factor: int, value: Node) -> Node:
    if value.op == "int":
        return integer(factor * value.value)
    return value if factor == 1 else call("*", factor, value)


@functools.lru_cache(maxsize=256)
def _fraction_meant(scale: float, rounding: Callable[[float], int]) -> tuple[Fraction, int]:
    """The p/q that a scale such as 0.3 stands for, and a size up to which `size * scale` rounds as it would.

    The two can differ only where the exact product is a multiple of a half. A scale within 2**-54 of p/q, relatively,
    gives that multiple exactly. For any other, the multiples are tried: 90 * 0.7 is just under 63.
    """
    meant = Fraction(scale).limit_denominator(1000)
    if not meant or float(meant) != scale:
        raise Untranslatable
    largest = 2**48 // abs(meant.numerator)
    if abs(Fraction(scale) / meant - 1) <= Fraction(1, 2**54):
        return meant, largest
    step = (2 * meant).denominator
    sizes = range(step, step * _MULTIPLES_TRIED, step)
    for size in sizes:
        exact = size * meant.numerator / meant.denominator
        if rounding(size * scale) != rounding(exact):
            return meant, min(size - 1, largest)
    return meant, min(sizes[-1], largest)
