"""Whether a claim holds always, never or sometimes, and why."""

from __future__ import annotations

import dataclasses

from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.engine import Engine, Finding
from dimsolve.decide.facts.unverified import Unverified
from dimsolve.decide.queries.explain import grounds
from dimsolve.decide.queries.memory import Memory
from dimsolve.decide.queries.premises import Premises
from dimsolve.decide.runtime import RUNTIME, BackendLost
from dimsolve.decide.search.models import Model
from dimsolve.expr.normal.formula import Formula, negate
from dimsolve.expr.syntax import Node, negation
from dimsolve.results import Verdict

_ALWAYS, _NEVER, _SOMETIMES = Verdict("always"), Verdict("never"), Verdict("sometimes")


class Verdicts:
    def __init__(self, engine: Engine, unverified: Unverified) -> None:
        self._engine = engine
        self._store = engine.store
        self._unverified = unverified
        self.memory = Memory(engine.store.clock)

    def check(self, claim: Node, explained: bool) -> Verdict:
        engine = self._engine
        reads = engine.normalizer.reads = set()
        premises, mark = Premises(engine, self._unverified), self._store.trail.mark()
        try:
            premises.establish(claim)
            verdict, finding = self._decide(claim, premises.verified, explained)
        except OutOfEffort as stopped:
            verdict, finding = Verdict("unknown", stopped.reason), Finding(None, "unknown")
        except BackendLost:
            verdict, finding = Verdict("unknown", "deadline"), Finding(None, "unknown")
        finally:
            if not premises.are_local:
                self._store.trail.undo(mark)
        if report := RUNTIME.get().on_decided:
            report(finding.step)
        if premises.requires or not premises.verified:
            verdict = dataclasses.replace(verdict, requires=premises.requires, verified=premises.verified)
        if explained:
            return self._with_reasons(claim, verdict)
        if premises.verified:  # doubt takes no stamp, so nothing would tell when it has gone
            local = premises.are_local and finding.symbols is not None
            self._remember(claim, verdict, reads.union(finding.symbols or ()) if local else None)
        return verdict

    def _remember(self, claim: Node, verdict: Verdict, symbols: set[int] | None) -> None:
        stamp = self._store.clock.now if symbols is None else self._engine.normalizer.stamp(symbols)
        if verdict.reason != "deadline" and (verdict.reason != "effort" or self._engine.budget.effort == 1):
            self.memory.keep(claim, verdict, stamp, symbols, is_proof=verdict is _ALWAYS or verdict is _NEVER)

    def _decide(self, claim: Node, sample_is_model: bool, explained: bool) -> tuple[Verdict, Finding]:
        """The sample shows one outcome, so only the other is looked for."""
        formula = self._engine.normalizer.formula(claim)
        if isinstance(formula, bool):
            return _ALWAYS if formula else _NEVER, Finding(None, "normal_form", [])
        if not sample_is_model:
            return self._decide_without_sample(claim, formula, explained)
        holds = self._store.sample().satisfies(formula)
        other = self._engine.find(negate(formula) if holds else formula)
        if other.model is None:
            return _ALWAYS if holds else _NEVER, other
        models = ({}, other.model) if holds else (other.model, {})
        return self._with_examples(claim, *models) if explained else _SOMETIMES, other

    def _decide_without_sample(self, claim: Node, formula: Formula, explained: bool) -> tuple[Verdict, Finding]:
        for verdict, proved in (_ALWAYS, formula), (_NEVER, negate(formula)):
            if self._engine.proves(proved, z3=False):
                return verdict, Finding(None, "search")
        example = self._engine.find(formula)
        if example.model is None:
            return _NEVER, example
        counterexample = self._engine.find(negate(formula))
        if counterexample.model is None:
            return _ALWAYS, counterexample
        return self._with_examples(claim, example.model, counterexample.model) if explained else _SOMETIMES, example

    def _with_examples(self, claim: Node, example: Model, counterexample: Model) -> Verdict:
        sizes = [self._engine.sizes(model, claim.names) for model in (example, counterexample)]
        return Verdict("sometimes", example=sizes[0], counterexample=sizes[1])

    def _with_reasons(self, claim: Node, verdict: Verdict) -> Verdict:
        if verdict.verdict not in ("always", "never"):
            return verdict
        impossible = negation(claim) if verdict.verdict == "always" else claim
        because, irreducible, defaults = grounds(self._engine, impossible)
        return dataclasses.replace(verdict, because=because, irreducible=irreducible, defaults=defaults)
