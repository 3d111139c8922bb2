"""Stamps, which say whether something worked out earlier still applies.

Each change takes a number that is never used again, and undoing the change takes it back. Because
changes are undone newest first, the greatest stamp over some symbols identifies their whole state.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from typing import Any

from dimsolve.store.trail import Trail


class Clock:
    def __init__(self) -> None:
        self.scratch: dict[Any, Any] = {}  # for what holds only until the next change
        self.trail = Trail(self.scratch.clear)
        self.changes = 0  # ever made, undone or not
        self.history: list[int] = self.trail.sequence("stamps")  # of the changes that stand, in rising order
        self.history.append(0)
        self._local: dict[int, int] = self.trail.table("local stamps")
        self._nearby: dict[int, int] = self.trail.table("nearby stamps")

    @property
    def now(self) -> int:
        return self.history[-1]

    def tick(self, anchor: int | None, symbols: Iterable[int]) -> None:
        """Record a change that involves `symbols`, and is filed under `anchor` if it is knowledge."""
        self.changes = stamp = self.changes + 1
        trail = self.trail
        trail.append(self.history, stamp)
        if anchor is not None:
            trail.set(self._local, anchor, stamp)
        trail.set_all(self._nearby, symbols, stamp)
        self.scratch.clear()

    def position(self, stamp: int) -> int:
        """Where `history` has the stamp, until that change is undone."""
        return bisect.bisect_left(self.history, stamp)

    def local(self, symbols: Iterable[int], newest: int = 0) -> int:
        """Changes with the symbols' ranges, and with any fact about them alone."""
        stamps = self._local
        for symbol in symbols:
            if (stamp := stamps.get(symbol, 0)) > newest:
                newest = stamp
        return newest

    def nearby(self, symbols: Iterable[int]) -> int:
        """Changes with all that, and with their definitions, their sample values and any fact that mentions one."""
        stamps = self._nearby
        return max([stamps.get(symbol, 0) for symbol in symbols], default=0)
