"""One allowance for an op that asks the solver many questions."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable
from typing import TypeVar

from dimsolve.arguments import checked_effort
from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.runtime import RUNTIME, SmtReply
from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import Node, all_of, holding, negation
from dimsolve.results import Bounds, Resolved, Stride

_Answer = TypeVar("_Answer")

_STEPS = 1_000_000
_QUICK_STEPS = 25_000
_QUICK_SHARE = 0.05
_STEPS_PER_QUESTION = 10
_STEPS_PER_UNDECIDED = 100_000  # Z3 has then run to its own limit, which the solver's count understates


class Exhausted(Exception):
    """The op has used its allowance, and must answer with what it has."""


class Inquiry:
    """Questions to `solver`, or to another one, each with the caller's effort.

    Any of them raises `Exhausted` past the allowance, which is counted in steps so that answers repeat.
    """

    def __init__(self, solver: Solver, effort: float | None, steps: int | None = None) -> None:
        self.solver = solver
        self.effort = checked_effort(effort)
        self._steps = int(_STEPS * max(self.effort, 1)) if steps is None else steps
        self._deadline = time.monotonic() + RUNTIME.get().seconds_per_op
        self.renew()

    def renew(self) -> None:
        """Begin a phase that an earlier, optional one must not starve. The deadline stands."""
        self._steps_left = self._steps

    @property
    def is_spent(self) -> bool:
        return self._steps_left < _STEPS_PER_QUESTION or time.monotonic() > self._deadline

    def spend(self) -> None:
        if self.is_spent:
            raise Exhausted
        self._steps_left -= _STEPS_PER_QUESTION
        if on_progress := RUNTIME.get().on_progress:
            on_progress()

    def model(self, *claims: Node, solver: Solver | None = None) -> dict[str, int] | None:
        """Sizes at which all the claims hold, or None if there are none. Raises `OutOfEffort` when undecided."""
        return self._ask(Solver.find_model, all_of(claims), solver)

    def possible(self, *claims: Node, solver: Solver | None = None) -> bool | None:
        """Whether the claims can hold together; None when undecided."""
        try:
            return self._ask(Solver.possible, all_of(claims), solver)
        except OutOfEffort:
            return None

    def proves(self, claim: Node, *given: Node, solver: Solver | None = None) -> bool:
        """Whether `claim` is shown to be defined and true wherever `given` holds."""
        return self.possible(*given, failure(claim), solver=solver) is False

    def bounds(self, expr: Node, solver: Solver | None = None) -> Bounds:
        return self._ask(Solver.bounds, expr, solver)

    def stride(self, expr: Node, solver: Solver | None = None) -> Stride:
        return self._ask(Solver.stride, expr, solver)

    def resolve(self, expr: Node) -> Resolved:
        return self._ask(Solver.resolve, expr, None)

    def simplify(self, expr: Node, solver: Solver | None = None) -> Node:
        return self._ask(Solver.simplify, expr, solver)

    def _ask(self, question: Callable[[Solver, Node, float], _Answer], node: Node, solver: Solver | None) -> _Answer:
        self.spend()
        solver = solver or self.solver
        try:
            return question(solver, node, self.effort)
        except OutOfEffort:
            self._steps_left -= int(_STEPS_PER_UNDECIDED * self.effort)
            raise
        finally:
            self._steps_left -= solver.steps_spent


class QuickInquiry(Inquiry):
    """For an op that asks many small questions and loses only precision when one stays open.

    Each gets a fraction of the effort, and Z3 is left out unless the caller asked for more than the default.
    """

    def __init__(self, solver: Solver, effort: float | None) -> None:
        asked = checked_effort(effort)
        super().__init__(solver, asked * _QUICK_SHARE, int(_QUICK_STEPS * max(asked, 1)))
        runtime = RUNTIME.get()
        without_z3 = dataclasses.replace(runtime, run_smt=lambda _: SmtReply("effort"))
        self._runtime = runtime if asked > 1 else without_z3

    def _ask(self, question: Callable[[Solver, Node, float], _Answer], node: Node, solver: Solver | None) -> _Answer:
        token = RUNTIME.set(self._runtime)
        try:
            return super()._ask(question, node, solver)
        finally:
            RUNTIME.reset(token)


def failure(claim: Node) -> Node:
    """A claim that is defined everywhere, and true where `claim` is undefined or false."""
    return negation(holding(claim))
