"""Signs and order of expressions, as the solver proves them at every iteration of a nest."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dimsolve.analyses.nest import Nest
from dimsolve.analyses.trees import multiple, plus
from dimsolve.decide.inquiry import Exhausted, QuickInquiry
from dimsolve.expr.syntax import Node, call, defined, holds, symbol, walk

_CHOICES = ("min", "max", "abs", "select")
_MOST_CHOICES = 2


class Span(NamedTuple):
    """The values of one variable: `low <= name <= high`."""

    name: str
    low: Node
    high: Node

    def end(self, side: int) -> Node:
        return self.high if side > 0 else self.low


class Comparer:
    """A `side` is 1 for the greater end and -1 for the lesser. What is not proved counts as false."""

    def __init__(self, nest: Nest) -> None:
        self.solver = nest.solver
        self.inquiry = QuickInquiry(nest.solver, nest.effort)
        self.variables = set(nest.loops)
        self._proved: dict[tuple[Node, tuple[Node, ...]], bool] = {}
        self._forms: dict[Node, Node] = {}
        self._whole: set[Node] = set()

    def holds(self, claim: Node, *given: Node) -> bool:
        if not claim.names and not given:
            return holds(claim, {})
        if (claim, given) not in self._proved:
            try:
                self._proved[claim, given] = self.inquiry.proves(claim, *given)
            except Exhausted:
                return False
        return self._proved[claim, given]

    def reaches(self, expr: Node, side: int, other: Node | int) -> bool:
        """Whether `expr` is at least as far to that side as `other`."""
        return expr is other or self.holds(call(">=" if side > 0 else "<=", expr, other))

    def sign(self, expr: Node, least: int = 0) -> int:
        """The side on which `expr` is at least `least` from zero, or 0 if there is none."""
        return next((side for side in (1, -1) if self.reaches(expr, side, side * least)), 0)

    def simplify(self, expr: Node) -> Node:
        """An equal form that brings in no other variable, as an equation between the two could."""
        if whole := [term for term in _terms(expr) if term in self._whole]:
            rest = self.simplify(plus(*(term for term in _terms(expr) if term not in self._whole)))
            return plus(rest, *whole)
        if expr.args and expr not in self._forms:
            with contextlib.suppress(Exhausted):
                self.inquiry.spend()
                is_plain = sum(node.op in _CHOICES for node in walk(expr)) <= _MOST_CHOICES
                form = self.solver.simplify(expr, 0) if is_plain else self._expanded(expr)
                if self.variables.intersection(form.names).issubset(expr.names):
                    self._forms[expr] = self._forms[form] = form
        return self._forms.get(expr, expr)

    def keep_whole(self, choice: Node) -> None:
        """Leave this term of a sum as it is. A choice between the two ends of a loop reads best as just that."""
        self._whole.add(choice)

    def _expanded(self, expr: Node) -> Node:
        """The normal form, if that is shorter. Looking for the shortest form tries every case of every choice."""
        terms = self.solver.expand(expr).items()
        form = plus(*(multiple(times, factors) for factors, times in sorted(terms, key=lambda term: term[1] < 0)))
        return form if form.size <= expr.size and self.holds(defined(form)) else expr

    def furthest(self, side: int, exprs: Iterable[Node]) -> Node:
        """The `max` or `min`, without the operands that never decide it."""
        kept: list[Node] = []
        for expr in exprs:
            if not any(self.reaches(other, side, expr) for other in kept):
                kept = [*(other for other in kept if not self.reaches(expr, side, other)), expr]
        return call("max" if side > 0 else "min", *kept) if len(kept) > 1 else kept[0]

    def clamp(self, point: Node, span: Span) -> Node:
        return self.furthest(1, [span.low, self.furthest(-1, [span.high, point])])

    def new_variable(self) -> str:
        """No caller's name has a backtick in it."""
        self.variables.add(name := f"`{len(self.variables)}")
        return name

    @contextlib.contextmanager
    def ranging(self, *spans: Span) -> Iterator[None]:
        """A block in which new variables lie in these spans. Raises `Conflict` if one is always empty."""
        solver, effort = self.solver, self.inquiry.effort
        with solver.scopes.temporary():
            for name, low, high in spans:
                solver.declare(symbol(name), solver.evident_range(low)[0], solver.evident_range(high)[1], None, effort)
                for comparison, end in (">=", low), ("<=", high):
                    if end.op != "int":
                        solver.assume(call(comparison, symbol(name), end), None, None, effort)
            outer = self._proved, self._forms  # what is found in the block may rest on the spans not being empty
            self._proved, self._forms = dict(self._proved), dict(self._forms)
            try:
                yield
            finally:
                self._proved, self._forms = outer


def _terms(expr: Node) -> list[Node]:
    return [term for arg in expr.args for term in _terms(arg)] if expr.op == "+" else [expr]
