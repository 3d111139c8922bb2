"""Dropping the checks that the other checks imply."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dimsolve.analyses.guards.solving import Formula, Root
from dimsolve.decide.inquiry import Exhausted, Inquiry
from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import Node, call, symbol
from dimsolve.results import Reason


@dataclass(frozen=True)
class Check:
    """A claim to test, and the fact to blame when it fails."""

    claim: Node
    reason: Reason

    @property
    def message(self) -> str:
        return f"{self.reason} does not hold"


def necessary(
    inquiry: Inquiry, dims: Iterable[str], definitions: Sequence[Formula | Root], checks: Sequence[Check]
) -> list[Check]:
    """The checks, in order, without those proved from the rest. Of two that are equivalent, the first stays.

    The proofs are made in a solver that knows only what the emitted code does, not the context's facts.
    """
    inquiry.renew()
    pruner = _Pruner(inquiry)
    pruner.grant(call(">=", symbol(dim), 0) for dim in dims)
    pruner.grant(map(_guarantee, definitions))
    return pruner.irredundant(pruner.novel(checks))


def _guarantee(definition: Formula | Root) -> Node:
    size = symbol(definition.name)
    if isinstance(definition, Formula):
        return call("==", size, definition.value)
    aligned = call("==", call("%", size, definition.step), definition.start % definition.step)
    return call("and", call(">=", size, definition.start), aligned)


class _Pruner:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self.solver = Solver(None, inquiry.solver.limits)
        self.exhausted = False

    def grant(self, claims: Iterable[Node]) -> None:
        with self.solver.trusting():
            for claim in claims:
                self.solver.assume(claim, None, None, None)

    def novel(self, checks: Sequence[Check]) -> list[Check]:
        """Those that do not follow from earlier ones: one cheap pass that leaves few."""
        kept = []
        with self.solver.scopes.temporary():
            for check in checks:
                if not self._follows(check):
                    kept.append(check)
                    self.grant([check.claim])
        return kept

    def irredundant(self, checks: list[Check]) -> list[Check]:
        """Each half is pruned with the other granted, so a check is granted only log(n) times."""
        if len(checks) < 2 or self.exhausted:
            return [check for check in checks if not self._follows(check)]
        first, second = checks[: len(checks) // 2], checks[len(checks) // 2 :]
        second = self._irredundant_given(second, first)
        return self._irredundant_given(first, second) + second

    def _irredundant_given(self, checks: list[Check], others: list[Check]) -> list[Check]:
        with self.solver.scopes.temporary():
            self.grant(check.claim for check in others)
            return self.irredundant(checks)

    def _follows(self, check: Check) -> bool:
        try:
            return self.inquiry.proves(check.claim, solver=self.solver)
        except Exhausted:
            self.exhausted = True
            return False
