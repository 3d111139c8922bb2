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
        self.definitions: dict[int, Poly] = clock.trail.table("definitions")
        self._neighbours: dict[int, list[int]] = clock.trail.table("neighbours")
        self.stamps: list[int] = clock.trail.sequence("definition stamps")
        self.stamps.append(0)  # the last one identifies the present definitions

    def define(self, symbol: int, definition: Poly) -> None:
        self._link(symbol, definition)
        for other in sorted(self._terms.symbols_of(definition)):
            self._clock.trail.file(self._neighbours, other, symbol)
            self._clock.trail.file(self._neighbours, symbol, other)

    def find(self, symbol: int, rewrite: Callable[[Poly], Poly]) -> Poly:
        """The definition of `symbol` over symbols that have none, compressing the path on the way.

        `rewrite` substitutes definitions that are already in that state. There is no recursion,
        as a path can be as long as the context.
        """
        pending = [symbol]
        while pending:
            linked = self._links_from(pending[-1])
            stale = [other for other in linked if self._links_from(other)]
            if stale:
                pending += stale
                continue
            current = pending.pop()
            if linked:
                self._link(current, rewrite(self.definitions[current]))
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

    def _link(self, symbol: int, definition: Poly) -> None:
        self._clock.trail.set(self.definitions, symbol, definition)
        self._clock.tick(symbol, (symbol,))
        self._clock.trail.append(self.stamps, self._clock.now)
