"""Exact rationals as pairs of trees, which exist only until something rounds them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from dimsolve.expr.syntax.tree import Node, call, integer, product

ONE = integer(1)
_WIDEST_FOLDED = 1024  # bits; a larger constant is left as a product, for the limit on digits to refuse


class Ratio(NamedTuple):
    numerator: Node
    denominator: Node = ONE


def of_fraction(value: Fraction) -> Ratio:
    return Ratio(integer(value.numerator), integer(value.denominator))


def times(left: Node, right: Node) -> Node:
    return right if left is ONE else left if right is ONE else call("*", left, right)


def applied(op: str, args: Sequence[Ratio], exponent: Any = None) -> Ratio:
    if op in ("+", "*", "/"):
        return functools.reduce({"+": _add, "*": _multiply, "/": _divide}[op], args)
    a, b = args[0]
    if op == "neg":
        return Ratio(call("neg", a), b)
    if op == "**":
        return Ratio(Node(op, (a,), exponent), b if b is ONE else Node(op, (b,), exponent)) if exponent else Ratio(b, b)
    return _over_one_denominator(op, args)


def _add(left: Ratio, right: Ratio) -> Ratio:
    (a, b), (c, d) = left, right
    if b.op == d.op == "int" and b.value and d.value:
        common = math.lcm(b.value, d.value)
        terms = times(integer(common // b.value), a), times(integer(common // d.value), c)
        return Ratio(call("+", *terms), integer(common))
    return Ratio(call("+", times(a, d), times(c, b)), times(b, d))


def _multiply(left: Ratio, right: Ratio) -> Ratio:
    (a, b), (c, d) = left, right
    folds = b.op == d.op == "int" and b.value.bit_length() < _WIDEST_FOLDED
    return Ratio(times(a, c), integer(b.value * d.value) if folds else times(b, d))


def _divide(left: Ratio, right: Ratio) -> Ratio:
    c, d = right
    if d.op == "int" and d.value:
        return _multiply(left, Ratio(d, c))
    # `d` stays in the denominator, so that the result is still undefined where `d` is 0.
    return _multiply(left, Ratio(times(d, d), times(c, d)))


def _over_one_denominator(op: str, ratios: Sequence[Ratio]) -> Ratio:
    """For `min`, `max`, `abs` and `%`: `op(k*a, k*b) == k*op(a, b)` if k > 0."""
    if all(part.denominator.op == "int" and part.denominator.value for part in ratios):
        common = math.lcm(*(part.denominator.value for part in ratios))
        scaled = (times(integer(common // part.denominator.value), part.numerator) for part in ratios)
        return Ratio(Node(op, tuple(scaled)), integer(common))
    square = Node("**", (product(part.denominator for part in ratios),), 2)
    scaled = (call("*", part.numerator, call("//", square, part.denominator)) for part in ratios)
    return Ratio(Node(op, tuple(scaled)), square)


def rounded(way: str, ratio: Ratio) -> Node:
    """`way` is the division that rounds (`//`, `ceildiv`, `truncdiv`), or `nearest` for Python's `round`."""
    a, b = ratio
    if b is ONE:
        return a
    if way != "nearest":
        return call(way, a, b)
    # Add a half and round down, then step back from an odd result of a tie.
    raised, twice = call("+", call("*", 2, a), b), call("*", 2, b)
    odd_tie = call("==", call("%", raised, call("*", 4, b)), twice)
    return call("+", call("//", raised, twice), call("select", odd_tie, -1, 0))


def to_digits(ratio: Ratio, digits: int) -> Ratio:
    scale = integer(10**digits)
    return Ratio(rounded("nearest", _multiply(ratio, Ratio(scale))), scale)


def same_sign(ratio: Ratio) -> Node:
    """An integer with the sign of `ratio`: its floor plus its ceiling."""
    a, b = ratio
    return a if b.op == "int" and b.value > 0 else call("+", rounded("//", ratio), rounded("ceildiv", ratio))
