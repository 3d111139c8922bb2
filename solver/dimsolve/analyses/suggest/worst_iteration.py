"""Restates a claim about every iteration as one about the sizes, by taking its sides at their worst."""

from __future__ import annotations

from collections.abc import Sequence

from dimsolve.analyses.nest import Nest
from dimsolve.analyses.region import Encloser
from dimsolve.analyses.trees import minus, plus
from dimsolve.expr.syntax import COMPARISONS, Node, all_of, any_of, call, conjuncts, integer, negation
from dimsolve.tensors.algebra import distinct


def about_sizes(nest: Nest, choices: Sequence[Sequence[Node]]) -> Sequence[Sequence[Node]]:
    """For each list of claims that allows it, claims that name no loop and are enough: `i < m` gives `n <= m`."""
    if not nest.loops:
        return choices
    encloser = Encloser(nest)
    restated = [_restated(nest, encloser, all_of(claims)) for claims in choices]
    return [distinct(conjuncts(claim)) for claim in restated if claim]


def _restated(nest: Nest, encloser: Encloser, claim: Node) -> Node | None:
    op, args = claim.op, claim.args
    if not nest.varies(claim):
        return claim
    if op == "not" and args[0].op in COMPARISONS:
        return _restated(nest, encloser, negation(args[0]))
    if op in ("==", "!="):
        joint, below, above = ("and", "<=", ">=") if op == "==" else ("or", "<", ">")
        return _restated(nest, encloser, call(joint, call(below, *args), call(above, *args)))
    if op in COMPARISONS:
        side = 1 if op[0] == "<" else -1
        lhs, rhs = (minus(*args), integer(0)) if all(map(nest.varies, args)) else args
        left, right = encloser.end(lhs, side)[0], encloser.end(rhs, -side)[0]
        return left and right and _shortest(encloser, f"{op[0]}=", plus(left, side * (len(op) == 1)), right)
    parts = [part for arg in args if (part := _restated(nest, encloser, arg))] if op in ("and", "or") else []
    if op == "or" and parts:
        return any_of(parts)
    return all_of(parts) if len(parts) == len(args) else None


def _shortest(encloser: Encloser, op: str, left: Node, right: Node) -> Node:
    """The last index is usually some size less one, and the comparison reads better about that size."""
    sides = [(left, right), (plus(left, 1), plus(right, 1)), (minus(left, right), integer(0))]
    claims = (call(op, *map(encloser.comparer.simplify, pair)) for pair in sides)
    return _as_divisibility(min(claims, key=lambda claim: claim.size))


def _as_divisibility(claim: Node) -> Node:
    """A tile's overhang is a remainder: `n % t == 0` is enough for `(-n) % t <= 0`, and is what people say."""
    left, right = claim.args
    if claim.op != "<=" or left.op != "%" or right is not integer(0):
        return claim
    size, tile = left.args
    return call("==", call("%", size.args[0] if size.op == "neg" else size, tile), 0)
