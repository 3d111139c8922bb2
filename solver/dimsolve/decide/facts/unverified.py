"""The symbols connected to a fact whose consistency was never settled.

The sample breaks some of their constraints. Those are set aside, so that questions about other
symbols are not held up, and brought back for the ops that touch them.
"""

from __future__ import annotations

from collections.abc import Iterable

from dimsolve.store.store import Store


class Unverified:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.names: dict[str, None] = store.trail.table("doubted")
        # Those connected to a replayed fact that turned out to leave no model.
        self._hopeless: dict[str, None] = store.trail.table("hopeless")
        self._suspects: dict[int, None] = store.trail.table("suspects")
        self._rushed: dict[None, bool] = store.trail.table("rushed")

    @property
    def were_rushed(self) -> bool:
        """Whether the constraints set aside have yet to be tried with the usual effort."""
        return self._rushed.get(None, False)

    def touch(self, names: Iterable[str]) -> bool:
        return not self.names.keys().isdisjoint(names)

    def are_hopeless(self, names: Iterable[str]) -> bool:
        return not self._hopeless.keys().isdisjoint(names)

    def set_aside(self, rushed: bool) -> None:
        store = self._store
        store.trail.set(self._rushed, None, rushed)
        for condition in store.to_check():
            for symbol in condition.symbols.difference(self._suspects):
                store.trail.set(self._suspects, symbol, None)
        store.adopt({})

    def bring_back(self) -> None:
        for symbol in self._suspects:
            self._store.trail.set(self._store.unchecked, symbol, None)

    def spread(self, names: Iterable[str], hopeless: bool) -> None:
        """Doubt `names` and all that facts connect to them."""
        ledger = self._store.ledger
        for doubted in (self.names, self._hopeless) if hopeless else (self.names,):
            reached = [name for name in names if name not in doubted]
            for name in reached:
                if name not in doubted:
                    self._store.trail.set(doubted, name, None)
                    reached += [other for entry in ledger.about.get(name, ()) for other in entry.claim.names]

    def clear(self) -> None:
        """The sample satisfies what was set aside."""
        for name in [name for name in self.names if name not in self._hopeless]:
            self._store.trail.delete(self.names, name)
        for symbol in list(self._suspects):
            self._store.trail.delete(self._suspects, symbol)
