"""Dims and conditions as rules write them: plain integers and booleans, or text in the solver's notation.

Arithmetic here only builds text and folds constants. Simplifying is the solver's job, through `Sizes`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TypeAlias

from dimsolve.expr.syntax import evaluate


class Formula:
    """An integer expression. `settled` marks a form that came from the solver, so it need not go back."""

    __slots__ = ("operand", "settled", "text")

    def __init__(self, text: str, settled: bool = False) -> None:
        self.text = text
        self.settled = settled
        self.operand = text if text.isidentifier() else f"({text})"

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __eq__(self, other: object) -> bool:
        """Whether the two are written alike. `Sizes.same` asks whether they are equal."""
        return type(other) is Formula and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Dim) -> Dim:
        return self if other == 0 else _infix(self, "+", other)

    def __radd__(self, other: int) -> Dim:
        return self + other

    def __sub__(self, other: Dim) -> Dim:
        return self if other == 0 else 0 if other == self else _infix(self, "-", other)

    def __rsub__(self, other: int) -> Dim:
        return _infix(other, "-", self)

    def __neg__(self) -> Dim:
        return Formula(f"-{self.operand}")

    def __mul__(self, other: Dim) -> Dim:
        return self if other == 1 else 0 if other == 0 else _infix(self, "*", other)

    def __rmul__(self, other: int) -> Dim:
        return self * other

    def __floordiv__(self, other: Dim) -> Dim:
        return self if other == 1 else _infix(self, "//", other)

    def __rfloordiv__(self, other: int) -> Dim:
        return _infix(other, "//", self)

    def __mod__(self, other: Dim) -> Dim:
        return 0 if other == 1 else _infix(self, "%", other)

    def __rmod__(self, other: int) -> Dim:
        return _infix(other, "%", self)


class Condition:
    """A claim about sizes. It has no truth value of its own: ask `Sizes.holds`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Condition({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return type(other) is Condition and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __bool__(self) -> bool:
        raise TypeError(f"'{self.text}' depends on the sizes, so only the solver can say whether it holds")


Dim: TypeAlias = int | Formula
Shape: TypeAlias = tuple[Dim, ...]
Truth: TypeAlias = bool | Condition


def _operand(dim: Dim) -> str:
    return dim.operand if isinstance(dim, Formula) else str(dim) if dim >= 0 else f"({dim})"


def _infix(left: Dim, sign: str, right: Dim) -> Formula:
    return Formula(f"{_operand(left)} {sign} {_operand(right)}")


def _function(name: str, fold: Callable[[int, int], int]) -> Callable[[Dim, Dim], Dim]:
    def apply(left: Dim, right: Dim) -> Dim:
        if isinstance(left, int) and isinstance(right, int):
            return fold(left, right)
        return Formula(f"{name}({left}, {right})")

    return apply


def _comparison(sign: str, fold: Callable[[int, int], bool]) -> Callable[[Dim, Dim], Truth]:
    def compare(left: Dim, right: Dim) -> Truth:
        if isinstance(left, int) and isinstance(right, int):
            return fold(left, right)
        return fold(0, 0) if left == right else Condition(f"{left} {sign} {right}")

    return compare


minimum = _function("min", min)
maximum = _function("max", max)
truncdiv = _function("truncdiv", evaluate.truncdiv)
truncmod = _function("truncmod", lambda a, b: a - b * evaluate.truncdiv(a, b))
_ceildiv = _function("ceildiv", lambda a, b: -(-a // b))

eq = _comparison("==", operator.eq)
ne = _comparison("!=", operator.ne)
lt = _comparison("<", operator.lt)
le = _comparison("<=", operator.le)
gt = _comparison(">", operator.gt)
ge = _comparison(">=", operator.ge)


def ceildiv(numerator: Dim, divisor: Dim) -> Dim:
    return numerator if divisor == 1 else _ceildiv(numerator, divisor)


def product(factors: Iterable[Dim]) -> Dim:
    constant, formulas = 1, []
    for factor in factors:
        if isinstance(factor, int):
            constant *= factor
        else:
            formulas.append(factor)
    if not formulas:
        return constant
    return (formulas[0] if len(formulas) == 1 else Formula("*".join(f.operand for f in formulas))) * constant


def total(terms: Iterable[Dim]) -> Dim:
    """A flat sum, so that a thousand terms do not count as nesting."""
    constant, formulas = 0, []
    for term in terms:
        if isinstance(term, int):
            constant += term
        else:
            formulas.append(term)
    if not formulas:
        return constant
    return (formulas[0] if len(formulas) == 1 else Formula(" + ".join(f.operand for f in formulas))) + constant


def select(condition: Truth, then: Dim, otherwise: Dim) -> Dim:
    if isinstance(condition, bool):
        return then if condition else otherwise
    return then if then == otherwise else Formula(f"select({condition}, {then}, {otherwise})")


def negate(claim: Truth) -> Truth:
    return not claim if isinstance(claim, bool) else Condition(f"not ({claim})")


def _connect(word: str, deciding: bool, claims: tuple[Truth, ...]) -> Truth:
    if any(claim is deciding for claim in claims):
        return deciding
    undecided = list({claim: None for claim in claims if isinstance(claim, Condition)})
    if len(undecided) > 1:
        return Condition(f" {word} ".join(f"({claim})" for claim in undecided))
    return undecided[0] if undecided else not deciding


def all_of(*claims: Truth) -> Truth:
    return _connect("and", False, claims)


def any_of(*claims: Truth) -> Truth:
    return _connect("or", True, claims)


def implies(premise: Truth, claim: Truth) -> Truth:
    return any_of(negate(premise), claim)


def is_empty(shape: Shape) -> Truth:
    return any_of(*[eq(dim, 0) for dim in shape])
