"""The union-find of equalities. A link leads to an older symbol, a constant or a polynomial of older symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from dimsolve.expr.normal.atoms import AtomTable
from dimsolve.expr.normal.poly import Poly
from dimsolve.store.clock import Clock


class Equalities:
    def __init__(self, terms: AtomTable, clock: Clock) -> None:
        self._terms = terms
        self._clock = clock
        self._trail = trail = clock.trail
        self.definitions: dict[int, Poly] = trail.table("definitions")
        self.eliminated: list[tuple[int, Poly]] = trail.sequence("eliminated")  # in order, as first defined
        self._parents: dict[int, int] = trail.table("parents")  # the definitions that are one symbol
        self._neighbours: dict[int, list[int]] = trail.table("neighbours")
        self.stamps: list[int] = trail.sequence("definition stamps")
        self.stamps.append(0)  # the last one identifies the present definitions

    def define(self, symbol: int, definition: Poly) -> None:
        trail, others = self._trail, sorted(self._terms.symbols_of(definition))
        trail.set(self.definitions, symbol, definition)
        trail.append(self.eliminated, (symbol, definition))
        if len(definition) == len(others) == 1 and definition.get((others[0],)) == 1:
            trail.set(self._parents, symbol, others[0])
        for other in others:
            trail.file(self._neighbours, other, symbol)
            trail.file(self._neighbours, symbol, other)
        self._clock.tick(None, (symbol,))
        trail.append(self.stamps, self._clock.changes)

    def representative(self, symbol: int) -> int:
        """The oldest symbol of its class, halving the path on the way. That one may still have a definition."""
        parents = self._parents
        while (parent := parents.get(symbol)) is not None:
            if (grandparent := parents.get(parent)) is None:
                return parent
            self._trail.set(parents, symbol, grandparent)
            symbol = grandparent
        return symbol

    def find(self, symbol: int, rewrite: Callable[[Poly], Poly]) -> Poly:
        """The definition of `symbol` over symbols that have none, compressing the path on the way.

        `rewrite` substitutes definitions that are already in that state. There is no recursion,
        as a path can be as long as the context.
        """
        pending = [symbol]
        while pending:
            linked = self._links_from(pending[-1])
            if stale := [other for other in linked if self._links_from(other)]:
                pending += stale
                continue
            current = pending.pop()
            if linked:
                self._trail.set(self.definitions, current, rewrite(self.definitions[current]))
                self._clock.tick(None, (current,))
                self._trail.append(self.stamps, self._clock.changes)
        return self.definitions[symbol]

    def relatives(self, symbols: Iterable[int], most: int | None = None) -> list[int]:
        """`symbols`, then those that definitions connect to them, nearest first."""
        found = list(symbols)
        seen = set(found)
        for symbol in found:
            for other in self._neighbours.get(symbol, ()):
                if most is not None and len(found) >= most:
                    return found
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        return found

    def _links_from(self, symbol: int) -> list[int]:
        return [other for other in self._terms.symbols_of(self.definitions[symbol]) if other in self.definitions]
