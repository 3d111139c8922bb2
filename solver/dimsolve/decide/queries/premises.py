"""What a question takes for granted: that it is defined, and that the facts around it have a model."""

from __future__ import annotations

from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.engine import Engine
from dimsolve.decide.facts.propagate import Contradiction
from dimsolve.decide.facts.unverified import Unverified
from dimsolve.decide.runtime import BackendLost
from dimsolve.expr.syntax import Node
from dimsolve.expr.syntax.definedness import conditions
from dimsolve.expr.syntax.printer import show


class Premises:
    """Establishes them in the store; the caller undoes the trail when it has its answer.

    While `verified` is false the sample is no model, so it proves nothing by itself.
    """

    def __init__(self, engine: Engine, unverified: Unverified) -> None:
        self._engine = engine
        self._unverified = unverified
        self.requires: tuple[str, ...] = ()
        self.verified = True
        self.are_local = True  # they follow from the question's own symbols alone

    def establish(self, node: Node) -> None:
        """Raises `OutOfEffort`, with the reason `undefined` or `inconsistent` when that is what was found."""
        if self._unverified.names and self._unverified.touch(node.names):
            self._revisit_unverified(node)
        needed = conditions(node)
        for at, condition in enumerate(needed):
            try:
                self._grant(condition)
            except (OutOfEffort, BackendLost) as stopped:
                if not isinstance(stopped, OutOfEffort) or stopped.reason != "undefined":
                    self.requires = tuple(dict.fromkeys([*self.requires, *map(show, needed[at:])]))  # all unproved
                raise

    def _revisit_unverified(self, node: Node) -> None:
        self.are_local = self.verified = False
        if self._unverified.are_hopeless(node.names):
            raise OutOfEffort("inconsistent")
        self._unverified.bring_back()
        try:
            # At the usual effort Z3 has already failed on these facts.
            self._engine.settle(z3=self._engine.budget.effort > 1 or self._unverified.were_rushed)
            self.verified = True
        except Contradiction:
            raise OutOfEffort("inconsistent") from None
        except OutOfEffort:
            pass

    def _grant(self, condition: Node) -> None:
        engine = self._engine
        formula = engine.normalizer.formula(condition)
        if engine.signs.proves(formula):
            return
        self.are_local = False
        if engine.proves(formula):
            return
        self.requires += (show(condition),)
        try:
            engine.propagator.add(formula)
            if self.verified:
                engine.settle()
        except Contradiction:
            raise OutOfEffort("undefined") from None
