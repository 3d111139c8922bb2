"""Notices a fact that expects a symbol to go below the default range, which only `declare` allows."""

from __future__ import annotations

from collections.abc import Iterator

from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import COMPARISONS, Node, negation
from dimsolve.expr.syntax.printer import show_name

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def overridden_limits(solver: Solver, fact: Node) -> list[str]:
    """A sentence for each symbol that has only the default range, and that `fact` gives a limit below it."""
    default = solver.default_min
    if default is None or not _may_go_below(fact, default):
        return []
    return [
        f"{show_name(name)} has the default range {show_name(name)} >= {default}, so the limit {limit} does not "
        f"take it below that; to allow it, declare {show_name(name)} with a lower min before its first fact"
        for name, _, limit in _limits(fact)
        if limit < default and _has_only_default(solver, name, default)
    ]


def _may_go_below(fact: Node, default: int) -> bool:
    """A quick no for the commonest facts: those about several symbols, and plain limits at or above the default."""
    if fact.op == "and":
        return len(fact.args) != 2 or _may_go_below(fact.args[0], default) or _may_go_below(fact.args[1], default)
    if fact.op not in COMPARISONS:
        return fact.op != "broadcastable"
    left, right = fact.args
    name, number = (left, right) if right.op == "int" else (right, left)
    if name.op == "name" and number.op == "int":
        return bool(number.value - (fact.op in ("<", ">")) < default)
    return len(fact.names) == 1


def _has_only_default(solver: Solver, name: str, default: int) -> bool:
    for entry in solver.entries_about(name):
        if entry.declared:
            if entry.min_stated:
                return False
        elif any(of == name and op != "<=" and limit >= default for of, op, limit in _limits(entry.claim, ("and",))):
            return False
    return True


def _limits(claim: Node, within: tuple[str, ...] = ("and", "or")) -> Iterator[tuple[str, str, int]]:
    """Each constant limit on one symbol, as (name, `>=` or `<=` or `==`, limit)."""
    if claim.op in COMPARISONS:
        if len(claim.names) == 1 and claim.op != "!=":
            yield from _limit(claim.names[0], claim.op, *claim.args)
    elif claim.op in within:
        for part in claim.args:
            yield from _limits(part, within)
    elif claim.op == "not":
        inner = claim.args[0]
        if inner.op in ("and", "or"):
            yield from _limits(Node("or" if inner.op == "and" else "and", tuple(map(negation, inner.args))), within)
        elif inner.op != "broadcastable":
            yield from _limits(negation(inner), within) if inner.args else ()


def _limit(name: str, op: str, left: Node, right: Node) -> Iterator[tuple[str, str, int]]:
    if right.op == "abs":
        op, left, right = _MIRRORED[op], right, left
    if left.op == "abs":  # `abs(k) <= 1` is a way to write `-1 <= k <= 1`
        if op in ("<", "<=", "=="):
            for side in left.args[0], Node("neg", left.args):
                yield from _limit(name, op, side, right)
        return
    if (minuend := _linear(left)) is None or (subtrahend := _linear(right)) is None:
        return
    slope, bound = minuend[0] - subtrahend[0], subtrahend[1] - minuend[1]
    if slope < 0:
        op, slope, bound = _MIRRORED[op], -slope, -bound
    if slope and op in (">", ">="):
        yield name, ">=", -(-(bound + (op == ">")) // slope)
    elif slope:
        yield name, "==" if op == "==" else "<=", (bound - (op == "<")) // slope


def _linear(expr: Node) -> tuple[int, int] | None:
    """(a, b) if the expression is written as `a*x + b` in its one symbol."""
    if expr.op == "name":
        return 1, 0
    if expr.op == "int":
        return 0, expr.value
    if expr.op not in ("neg", "+", "*"):
        return None
    slope, offset = 0, {"neg": -1, "+": 0, "*": 1}[expr.op]
    for part in map(_linear, expr.args):
        if part is None or (expr.op == "*" and slope and part[0]):
            return None
        if expr.op == "+":
            slope, offset = slope + part[0], offset + part[1]
        else:
            slope, offset = slope * part[1] + offset * part[0], offset * part[1]
    return slope, offset
