"""One allowance for an op that asks the solver many questions."""

from __future__ import annotations

import time

from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.runtime import RUNTIME
from dimsolve.decide.solver import Solver
from dimsolve.expr.arguments import checked_effort
from dimsolve.expr.definedness import defined
from dimsolve.expr.syntax import Node, all_of, call, negation
from dimsolve.results import Bounds

_QUESTIONS = 50_000
_UNDECIDED = 8  # each of these has cost a whole budget


class Exhausted(Exception):
    """The op has used its allowance, and must answer with what it has."""


class Search:
    """Questions to `solver`, each with the caller's effort. Any of them raises `Exhausted` past the allowance."""

    def __init__(self, solver: Solver, effort: float | None) -> None:
        self.solver = solver
        self.effort = checked_effort(effort)
        self._questions_left = _QUESTIONS
        self._undecided_left = _UNDECIDED
        self._deadline = time.monotonic() + RUNTIME.get().seconds_per_op

    def spend(self) -> None:
        self._questions_left -= 1
        if self._questions_left < 0 or self._undecided_left < 0 or time.monotonic() > self._deadline:
            raise Exhausted
        if on_progress := RUNTIME.get().on_progress:
            on_progress()

    def model(self, *claims: Node, solver: Solver | None = None) -> dict[str, int] | None:
        """Sizes at which all the claims hold, or None if there are none. Raises `OutOfEffort` when undecided."""
        self.spend()
        try:
            return (solver or self.solver).find_model(all_of(claims), self.effort)
        except OutOfEffort:
            self._undecided_left -= 1
            raise

    def possible(self, *claims: Node, solver: Solver | None = None) -> bool | None:
        """Whether the claims can hold together; None when undecided."""
        try:
            return self.model(*claims, solver=solver) is not None
        except OutOfEffort:
            return None

    def proves(self, claim: Node, *given: Node, solver: Solver | None = None) -> bool:
        """Whether `claim` is shown to be defined and true wherever `given` holds."""
        return self.possible(*given, failure(claim), solver=solver) is False

    def bounds(self, expr: Node, solver: Solver | None = None) -> Bounds:
        self.spend()
        return (solver or self.solver).bounds(expr, self.effort)


def holding(claim: Node) -> Node:
    """A claim that is defined everywhere, and true where `claim` is defined and true."""
    return call("and", defined(claim), claim) if claim.partial else claim


def failure(claim: Node) -> Node:
    """A claim that is defined everywhere, and true where `claim` is undefined or false."""
    return negation(holding(claim))
