"""Solves an inequality for one variable: `min(8, n - 8*o) >= 1` is `o <= (n - 1) // 8`, given `8 >= 1`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from dimsolve.analyses.region.comparing import Comparer
from dimsolve.analyses.trees import minus, plus, signed
from dimsolve.expr.syntax import Node, call, integer, negation, product, substitute, symbol

_ZERO, _ONE = integer(0), integer(1)


class Threshold(NamedTuple):
    """The variable is at least `bound` (side 1) or at most `bound` (side -1). Side 0 says that `bound >= 0`."""

    side: int
    bound: Node


def gaps(claim: Node) -> list[Node] | None:
    """Expressions that are all at least 0 exactly when the claim holds."""
    if claim.op == "not" and negation(claim.args[0]).op != "not":
        return gaps(negation(claim.args[0]))
    if claim.op == "and":
        found = [gaps(part) for part in claim.args]
        return None if None in found else [gap for part in found for gap in part or ()]
    if claim.op not in ("<", "<=", ">", ">=", "=="):
        return None
    lesser, greater = claim.args if claim.op[0] == "<" else claim.args[::-1]
    if claim.op == "==":
        return [minus(greater, lesser), minus(lesser, greater)]
    return [plus(greater, signed(-1, lesser), -(len(claim.op) == 1))]


def slope(expr: Node, name: str) -> Node | None:
    """`a`, if `expr` is written as `a*name + b` with the name in neither. This holds for all integers."""
    if name not in expr.names or expr.op == "name":
        return _ONE if name in expr.names else _ZERO
    moving, still = split_args(expr, name)
    if expr.op not in ("+", "neg", "*") or (expr.op == "*" and len(moving) > 1):
        return None
    slopes = [found for arg in moving if (found := slope(arg, name)) is not None]
    if len(slopes) < len(moving):
        return None
    if expr.op == "*":
        return product(factor for factor in (*still, *slopes) if factor is not _ONE)
    return plus(*slopes) if expr.op == "+" else signed(-1, slopes[0])


def split_args(expr: Node, name: str) -> tuple[list[Node], list[Node]]:
    """The operands that have the name in them, and the others."""
    return [arg for arg in expr.args if name in arg.names], [arg for arg in expr.args if name not in arg.names]


def choice_first(expr: Node, name: str) -> Node | None:
    """A sum with one `min` or `max` of the name moved outside it: `a - max(b, c)` is `min(a - b, a - c)`."""
    for index, term in enumerate(expr.args):
        sign, choice = (-1, term.args[0]) if term.op == "neg" else (1, term)
        if name in choice.names and choice.op == "+":
            choice = choice_first(choice, name) or choice
        if name in choice.names and choice.op in ("min", "max"):
            others = (*expr.args[:index], *expr.args[index + 1 :])
            op = "max" if (choice.op == "max") == (sign > 0) else "min"
            return call(op, *(plus(*others, signed(sign, arg)) for arg in choice.args))
    return None


class Isolator:
    """Works by identities, and by proofs about those expressions alone that `may_ask` allows."""

    def __init__(self, comparer: Comparer, name: str, may_ask: Callable[[Node], bool] = lambda _: True) -> None:
        self._comparer = comparer
        self._name = name
        self._may_ask = may_ask

    def solve(self, expr: Node, side: int = 1, target: Node = _ZERO) -> list[Threshold] | None:
        """Thresholds that all hold exactly when `expr >= target`, or on side -1, when `expr <= target`."""
        name = self._name
        if name not in expr.names:
            return [Threshold(0, signed(side, minus(expr, target)))]
        if expr.op == "name":
            return [Threshold(side, target)]
        if (factor := slope(expr, name)) is not None:
            return self._of_multiple(factor, symbol(name), side, minus(target, substitute(expr, {name: _ZERO})))
        moving, still = split_args(expr, name)
        if expr.op == "neg":
            return self.solve(moving[0], -side, signed(-1, target))
        if expr.op == "+" and len(moving) == 1:
            return self.solve(moving[0], side, minus(target, plus(*still)))
        if expr.op == "*" and len(moving) == 1:
            return self._of_multiple(product(still), moving[0], side, target)
        if expr.op in ("//", "ceildiv") and name not in expr.args[1].names and self._sign(expr.args[1]) > 0:
            return self._of_quotient(expr, side, target)
        if expr.op == "abs" and side < 0:
            return self._of_choice(call("max", moving[0], signed(-1, moving[0])), side, target)
        choice = choice_first(expr, name) if expr.op == "+" else expr
        return self._of_choice(choice, side, target) if choice and choice.op in ("min", "max") else None

    def _of_multiple(self, factor: Node, inner: Node, side: int, target: Node) -> list[Threshold] | None:
        if factor is _ZERO:
            return self.solve(_ZERO, side, target)
        side *= self._sign(factor)
        if factor.op == "int" and abs(factor.value) == 1:
            return self.solve(inner, side, signed(factor.value, target))
        return self.solve(inner, side, call("ceildiv" if side > 0 else "//", target, factor)) if side else None

    def _of_quotient(self, quotient: Node, side: int, target: Node) -> list[Threshold] | None:
        """The numerators with quotient t start at `t*d` when rounding down, and end there when rounding up."""
        numerator, divisor = quotient.args
        edge = call("*", target, divisor)
        if (side > 0) != (quotient.op == "//"):
            edge = plus(edge, signed(-side, divisor), side)
        return self.solve(numerator, side, edge)

    def _of_choice(self, choice: Node, side: int, target: Node) -> list[Threshold] | None:
        """Either every operand must reach the target, or any may: then all but one must be proved not to."""
        operands = list(choice.args)
        if (choice.op == "max") == (side > 0):
            operands = [arg for arg in operands if not self._falls_short(arg, side, target)]
            if len(operands) != 1:
                return None
        solved = [self.solve(arg, side, target) for arg in operands]
        return None if None in solved else [threshold for part in solved for threshold in part or ()]

    def _falls_short(self, expr: Node, side: int, target: Node) -> bool:
        return self._name not in expr.names and self._sign(minus(expr, target)) == -side

    def _sign(self, expr: Node) -> int:
        return self._comparer.sign(expr, 1) if self._may_ask(expr) else 0
