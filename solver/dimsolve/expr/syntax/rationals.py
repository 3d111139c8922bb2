"""Exact rationals, which exist only while the inside of a `floor(...)` or `ceiling(...)` is read."""

from __future__ import annotations

import math
from typing import NamedTuple

from dimsolve.expr.syntax.tree import Node, call, integer

_ONE = integer(1)


class Ratio(NamedTuple):
    """`token` is the index of the `/` or decimal that made it, for the error if nothing rounds it."""

    numerator: Node
    denominator: Node
    token: int


Number = Node | Ratio


def as_ratio(number: Number) -> Ratio:
    return number if isinstance(number, Ratio) else Ratio(number, _ONE, -1)


def _times(left: Node, right: Node) -> Node:
    if left.op == "int" and left.value == 1:
        return right
    if right.op == "int" and right.value == 1:
        return left
    return call("*", left, right)


def add(left: Number, right: Number) -> Ratio:
    (a, b, first), (c, d, second) = as_ratio(left), as_ratio(right)
    token = first if first >= 0 else second
    if b.op == d.op == "int" and b.value and d.value:
        common = math.lcm(b.value, d.value)
        terms = _times(integer(common // b.value), a), _times(integer(common // d.value), c)
        return Ratio(call("+", *terms), integer(common), token)
    return Ratio(call("+", _times(a, d), _times(c, b)), _times(b, d), token)


def multiply(left: Number, right: Number) -> Ratio:
    (a, b, first), (c, d, second) = as_ratio(left), as_ratio(right)
    return Ratio(_times(a, c), _times(b, d), first if first >= 0 else second)


def divide(left: Number, right: Number, token: int) -> Ratio:
    c, d, _ = as_ratio(right)
    if d.op == "int" and d.value:
        return multiply(left, Ratio(d, c, token))
    # `d` stays in the denominator, so that the result is still undefined where `d` is 0.
    return multiply(left, Ratio(_times(d, d), _times(c, d), token))


def negate(number: Ratio) -> Ratio:
    return number._replace(numerator=call("neg", number.numerator))


def power(base: Ratio, exponent: int) -> Ratio:
    if exponent == 0:
        return base._replace(numerator=base.denominator)
    return Ratio(Node("**", (base.numerator,), exponent), Node("**", (base.denominator,), exponent), base.token)


def rounded(division: str, number: Number) -> Node:
    """`number` as an integer, where `division` is the op that rounds: `//`, `ceildiv` or `truncdiv`."""
    if isinstance(number, Node):
        return number
    if number.denominator.op == "int" and number.denominator.value == 1:
        return number.numerator
    return call(division, number.numerator, number.denominator)
