"""Which facts rule a claim out, with none to spare.

The facts are tried in a fresh engine, halving as in QuickXplain: one half is assumed while the
needed part of the other is found. So the reasons are the caller's own facts, whatever was derived.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.engine import Engine
from dimsolve.decide.facts.propagate import Contradiction
from dimsolve.decide.runtime import BackendLost
from dimsolve.expr.syntax import Node
from dimsolve.expr.syntax.definedness import conditions
from dimsolve.results import Reason
from dimsolve.store.ledger import Entry

_Found = TypeVar("_Found")
_STEPS = 600_000
_FIRST_CANDIDATES = 16


def explain(engine: Engine, impossible: Node) -> tuple[tuple[Reason, ...], bool]:
    """Reasons why `impossible` cannot be defined and true, and whether they are known to be irreducible."""
    trial = _Trial(engine, impossible)
    nearest = (
        entry for entry in engine.store.ledger.connected(impossible.names) if entry.declared or not entry.implied
    )
    facts, declarations = trial.enough(nearest)
    facts = trial.needed(facts, declarations)
    irreducible = trial.decided_all
    declarations = trial.needed(_about(declarations, facts, impossible), facts)
    return tuple(entry.reason() for entry in sorted(facts + declarations)), irreducible


def _about(declarations: list[Entry], facts: list[Entry], claim: Node) -> list[Entry]:
    names = {name for node in [claim, *[fact.claim for fact in facts]] for name in node.names}
    return [entry for entry in declarations if entry.declared and entry.declared[0] in names]


class _Trial:
    def __init__(self, source: Engine, impossible: Node) -> None:
        self._source = source.store
        self._impossible = impossible
        self._engine = Engine(source.store.default_min, source.limits)
        self._engine.budget.start(max(source.budget.effort, 1))
        self._allowance = self._engine.budget.allowance(_STEPS)
        self.decided_all = True

    def enough(self, nearest: Iterator[Entry]) -> tuple[list[Entry], list[Entry]]:
        """The nearest facts that suffice, with the declarations of their symbols. All of them always do."""
        entries = list(itertools.islice(nearest, _FIRST_CANDIDATES))
        while True:
            more = list(itertools.islice(nearest, 3 * len(entries)))
            facts = [entry for entry in entries if not entry.declared]
            declarations = self._prepare([self._impossible, *[fact.claim for fact in facts]])
            if not more or self._assuming(facts + declarations, self._is_refuted, True):
                self.decided_all = True
                return facts, declarations
            entries += more

    def needed(self, candidates: list[Entry], given: list[Entry], may_suffice: bool = True) -> list[Entry]:
        """The part of `candidates` that is needed beside `given` and what is assumed already."""
        return self._assuming(given, lambda: self._reduced(candidates, may_suffice), [])

    def _prepare(self, claims: list[Node]) -> list[Entry]:
        """Give the claims' symbols their ages and their widest ranges. Returns their declarations."""
        store, declarations = self._engine.store, []
        ledger = self._source.ledger
        names = dict.fromkeys(name for claim in claims for name in claim.names)
        for name in sorted(names, key=lambda name: ledger.ages.get(name, len(ledger.ages))):
            store.ledger.mention([name])
            declarations += [entry for entry in ledger.about.get(name, ()) if entry.declared and entry.claim.names]
            if self._source.is_widened(name):
                store.set_range(store.terms.symbol(name), (None, None))
        return declarations

    def _reduced(self, candidates: list[Entry], may_suffice: bool) -> list[Entry]:
        if not candidates or (may_suffice and self._is_refuted()):
            return []
        if len(candidates) == 1 or self._is_exhausted():
            return candidates
        near, far = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        from_far = self.needed(far, near)
        return self.needed(near, from_far, may_suffice=bool(from_far)) + from_far

    def _assuming(self, entries: list[Entry], action: Callable[[], _Found], if_contradictory: _Found) -> _Found:
        trail = self._engine.store.trail
        mark = trail.mark()
        try:
            for entry in sorted(entries):
                self._add(entry.claim)
            with contextlib.suppress(OutOfEffort):
                self._engine.settle(z3=False)
            return action()
        except Contradiction:
            return if_contradictory
        finally:
            trail.undo(mark)

    def _add(self, claim: Node) -> None:
        for part in [*conditions(claim), claim]:
            self._engine.propagator.add(self._engine.normalizer.formula(part), claim.size)

    def _is_refuted(self) -> bool:
        trail = self._engine.store.trail
        mark = trail.mark()
        try:
            if self._is_exhausted():
                return False
            self._add(self._impossible)
            return self._engine.search.settle() is None
        except Contradiction:
            return True
        except (OutOfEffort, OverflowError, BackendLost):
            self.decided_all = False
            return False
        finally:
            trail.undo(mark)

    def _is_exhausted(self) -> bool:
        exhausted = self._engine.budget.spent >= self._allowance or self._engine.budget.seconds_left() <= 0
        self.decided_all &= not exhausted
        return exhausted
