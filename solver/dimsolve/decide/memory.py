"""Verdicts that still hold. Nearly all of a compile's questions are repeats."""

from __future__ import annotations

from dimsolve.expr.syntax import Node
from dimsolve.results import Verdict
from dimsolve.store.clock import Clock

_REMEMBERED = 20_000


class Memory:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._live = clock.live
        self._proofs: dict[Node, tuple[Verdict, int]] = {}
        self._others: dict[Node, tuple[Verdict, set[int] | None, int]] = {}

    def recall(self, claim: Node) -> Verdict | None:
        proof = self._proofs.get(claim)
        if proof is not None and proof[1] in self._live:
            return proof[0]
        other = self._others.get(claim)
        if other is not None and other[2] == self._stamp_of(other[1]):
            return other[0]
        return None

    def keep_proof(self, claim: Node, verdict: Verdict, symbols: set[int] | None) -> None:
        """A proof outlives new facts, and dies with what was known about `symbols` (None: about anything)."""
        self._make_room()
        self._proofs[claim] = verdict, self._clock.now if symbols is None else self._clock.local(symbols)

    def keep_other(self, claim: Node, verdict: Verdict, symbols: set[int] | None) -> None:
        """Any other verdict lasts while nothing changes that involves `symbols` (None: while nothing changes)."""
        self._make_room()
        self._others[claim] = verdict, symbols, self._stamp_of(symbols)

    def forget(self) -> None:
        self._proofs.clear()
        self._others.clear()

    def _stamp_of(self, symbols: set[int] | None) -> int:
        return self._clock.now if symbols is None else self._clock.nearby(symbols)

    def _make_room(self) -> None:
        if len(self._proofs) + len(self._others) > _REMEMBERED:
            self.forget()
