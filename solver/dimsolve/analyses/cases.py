"""`cases`: one case for each feasible way in which the operands of the broadcasts stretch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dimsolve.analyses.results import Case, Cases
from dimsolve.analyses.trees import replaced
from dimsolve.decide.inquiry import Exhausted, Inquiry
from dimsolve.errors import Conflict
from dimsolve.expr.syntax import Node, all_of, call, conditions, holding, negation, show, walk
from dimsolve.tensors.algebra import distinct

# Resolving can bring in the broadcast that defines a symbol, which is then split and resolved again.
_RESOLVE_ROUNDS = 4


@dataclass(frozen=True)
class _Branch:
    exprs: tuple[Node, ...]
    when: tuple[Node, ...] = ()
    winners: Mapping[tuple[Node, Node], Node] = field(default_factory=dict)  # for the pairs already split
    rounds: int = 0


def cases(inquiry: Inquiry, exprs: Sequence[Node], limit: int) -> Cases:
    granted = distinct(condition for expr in exprs for condition in conditions(expr))
    found: list[Case] = []
    try:
        granted = [claim for claim in granted if not inquiry.proves(claim)]
        splitter = _Splitter(inquiry, granted)
        found.extend(itertools.islice(splitter.leaves(tuple(exprs)), limit + 1))
        complete = splitter.complete and len(found) <= limit
    except Exhausted:
        complete = False
    return Cases(tuple(found[:limit]), complete, tuple(map(show, granted)))


class _Splitter:
    """A depth-first walk over the broadcasts, innermost first, that prunes what has no model."""

    def __init__(self, inquiry: Inquiry, granted: Sequence[Node]) -> None:
        self.inquiry = inquiry
        self.granted = granted  # what the expressions need in order to be defined
        self.complete = True

    def leaves(self, exprs: tuple[Node, ...]) -> Iterator[Case]:
        pending = [_Branch(exprs)] if self._feasible(()) else []
        while pending:
            branch = pending.pop()
            broadcast = _innermost_broadcast(branch.exprs)
            if broadcast is not None:
                pending.extend(reversed(self._split(branch, broadcast)))
                continue
            resolved = self._resolved(branch)
            if _innermost_broadcast(resolved) is None:
                yield _case(branch.when, resolved)
            elif branch.rounds < _RESOLVE_ROUNDS:
                pending.append(replace(branch, exprs=resolved, rounds=branch.rounds + 1))
            else:
                yield _case(branch.when, branch.exprs)

    def _split(self, branch: _Branch, broadcast: Node) -> list[_Branch]:
        """Settle the first two operands of `broadcast`."""
        a, b, *others = broadcast.args
        pair = a, b
        options = [([], branch.winners[pair])] if pair in branch.winners else self._options(branch.when, a, b)
        return [
            _Branch(
                tuple(replaced(expr, {broadcast: _joined(winner, others)}) for expr in branch.exprs),
                (*branch.when, *claims),
                {**branch.winners, pair: winner},
                branch.rounds,
            )
            for claims, winner in options
        ]

    def _options(self, when: tuple[Node, ...], a: Node, b: Node) -> list[tuple[list[Node], Node]]:
        """The feasible outcomes of `broadcast(a, b)`: the claims that select each, and its value there."""
        for one, other in ((b, a), (a, b)):
            if self.inquiry.proves(call("==", one, 1), *when):
                return [([], other)]  # one kernel serves both sizes of the other operand
        options = [
            ([call("==", a, b)], a),
            ([call("==", a, 1), call("!=", b, 1)], b),
            ([call("==", b, 1), call("!=", a, 1)], a),
        ]
        if a.partial or b.partial:
            options = [([holding(claim) for claim in claims], winner) for claims, winner in options]
        # Under a lazy guard, there are models in which this broadcast is invalid and never evaluated.
        options.append(([negation(holding(call("broadcastable", a, b)))], a))
        return [
            ([claim for claim in claims if not self.inquiry.proves(claim, *when)], winner)
            for claims, winner in options
            if self._feasible((*when, *claims))
        ]

    def _feasible(self, when: tuple[Node, ...]) -> bool:
        possible = self.inquiry.possible(*self.granted, *when)
        if possible is None:
            self.complete = False
        return bool(possible)

    def _resolved(self, branch: _Branch) -> tuple[Node, ...]:
        solver = self.inquiry.solver
        try:
            with solver.supposing([(all_of([*self.granted, *branch.when]), None)], self.inquiry.effort):
                return tuple(self.inquiry.simplify(expr) for expr in branch.exprs)
        except Conflict:  # an unverified fact has turned out to leave no model
            return branch.exprs


def _joined(winner: Node, others: Sequence[Node]) -> Node:
    return call("broadcast", winner, *others) if others else winner


def _case(when: Sequence[Node], exprs: Sequence[Node]) -> Case:
    return Case(tuple(map(show, when)), tuple(map(show, exprs)))


def _innermost_broadcast(exprs: Sequence[Node]) -> Node | None:
    """The first broadcast that has none among its operands."""
    inside, found = tuple(exprs), None
    while inner := next(
        (node for expr in inside if expr.partial for node in walk(expr) if node.op == "broadcast"), None
    ):
        inside, found = inner.args, inner
    return found
