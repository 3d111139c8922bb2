"""Stamps, which say whether something worked out earlier still applies.

Each change takes a number that is never used again, and undoing the change takes it back. Because
changes are undone newest first, the greatest stamp over some symbols identifies their whole state.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dimsolve.store.trail import Trail


class Clock:
    def __init__(self) -> None:
        self.scratch: dict[Any, Any] = {}  # for what holds only until the next change
        self.trail = Trail(self.scratch.clear)
        self.live: dict[int, None] = self.trail.table("live stamps")
        self.live[0] = None
        self._history: list[int] = self.trail.sequence("stamps")
        self._history.append(0)
        self.changes = 0  # ever made, undone or not
        self._local: dict[int, int] = self.trail.table("local stamps")
        self._nearby: dict[int, int] = self.trail.table("nearby stamps")

    @property
    def now(self) -> int:
        return self._history[-1]

    def tick(self, anchor: int | None, symbols: Iterable[int]) -> None:
        """Record a change that involves `symbols`, and is filed under `anchor` if it is knowledge."""
        self.changes = stamp = self.changes + 1
        trail = self.trail
        trail.append(self._history, stamp)
        trail.set(self.live, stamp, None)
        if anchor is not None:
            trail.set(self._local, anchor, stamp)
        for symbol in symbols:
            trail.set(self._nearby, symbol, stamp)
        self.scratch.clear()

    def local(self, symbols: Iterable[int]) -> int:
        """Changes with the symbols' ranges and definitions, and with any fact about them alone."""
        return _newest(self._local, symbols)

    def nearby(self, symbols: Iterable[int]) -> int:
        """Changes with all that, with any fact that mentions one of them, and with their sample values."""
        return _newest(self._nearby, symbols)


def _newest(stamps: dict[int, int], symbols: Iterable[int]) -> int:
    newest = 0
    for symbol in symbols:
        if (stamp := stamps.get(symbol, 0)) > newest:
            newest = stamp
    return newest
