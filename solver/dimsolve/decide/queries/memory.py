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
        self.proofs: dict[Node | None, tuple[Verdict, int]] = {}
        self._others: dict[Node, tuple[Verdict, set[int] | None, int, int]] = {}

    def recall(self, claim: Node) -> Verdict | None:
        proof = self.proofs.get(claim)
        if proof is not None and proof[1] in self._live:
            return proof[0]
        other = self._others.get(claim)
        if other is not None and other[2] == self._stamp_of(other[1]) and other[3] in self._live:
            return other[0]
        return None

    def keep_proof(self, claim: Node, verdict: Verdict, stamp: int) -> None:
        """A proof outlives new facts, and dies when the newest change that it rests on is undone."""
        self._make_room()
        self.proofs[claim] = verdict, stamp

    def keep_other(self, claim: Node, verdict: Verdict, stamp: int, symbols: set[int] | None) -> None:
        """Any other verdict also ends with a change that involves `symbols` (None: with any change)."""
        self._make_room()
        self._others[claim] = verdict, symbols, self._stamp_of(symbols), stamp

    def forget(self) -> None:
        self.proofs.clear()
        self._others.clear()

    def _stamp_of(self, symbols: set[int] | None) -> int:
        return self._clock.now if symbols is None else self._clock.nearby(symbols)

    def _make_room(self) -> None:
        if len(self.proofs) + len(self._others) > _REMEMBERED:
            self.forget()
