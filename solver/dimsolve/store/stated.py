"""The four stores in the caller's own terms: which dims were said to be equal, over one, broadcastable, in range.

Their consequences live in the ranges, equalities and constraints. These entries are kept as
written, so that they can be listed through whatever substitutions hold at the time.
"""

from __future__ import annotations

import itertools

from dimsolve.expr.normal.interval import Interval, at_least
from dimsolve.expr.syntax import COMPARISONS, Node, conjuncts, negation
from dimsolve.expr.syntax.evaluate import Undefined, evaluate
from dimsolve.store.trail import Trail

_MIRRORED = {"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MOST_BROADCAST_OPERANDS = 64


class Stated:
    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self.equal: list[tuple[Node, Node]] = trail.sequence("stated equal")
        self.gt_one: list[Node] = trail.sequence("stated gt_one")
        self.broadcastable: list[tuple[Node, Node]] = trail.sequence("stated broadcastable")
        self.ranges: dict[str, list[tuple[Node, Interval]]] = trail.table("stated ranges")  # by first symbol

    def record(self, claim: Node) -> None:
        for part in conjuncts(claim):
            if part.op == "not":
                part = negation(part.args[0])
            if part.op == "broadcastable":
                for pair in itertools.combinations(part.args[:_MOST_BROADCAST_OPERANDS], 2):
                    self._trail.append(self.broadcastable, pair)
            elif part.op in COMPARISONS and part.op != "!=":
                self._record_comparison(part.op, *part.args)

    def record_range(self, expr: Node, interval: Interval) -> None:
        self._trail.file(self.ranges, expr.names[0], (expr, interval))
        if at_least(interval, 2):
            self._trail.append(self.gt_one, expr)

    def _record_comparison(self, op: str, left: Node, right: Node) -> None:
        if not left.names:
            op, left, right = _MIRRORED[op], right, left
        if op == "==":
            self._trail.append(self.equal, (left, right))
        if left.names and not right.names:
            try:
                limit = evaluate(right, {})
            except Undefined:
                return
            low = limit + 1 if op == ">" else limit if op in (">=", "==") else None
            high = limit - 1 if op == "<" else limit if op in ("<=", "==") else None
            self.record_range(left, (low, high))
