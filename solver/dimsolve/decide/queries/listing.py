"""The four stores as the caller sees them, rewritten through the substitutions that hold now."""

from __future__ import annotations

from collections.abc import Iterable

from dimsolve.decide.engine import Engine
from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.interval import EVERYTHING, Interval, intersect
from dimsolve.expr.normal.poly import PolyKey
from dimsolve.expr.pretty.writer import Writer
from dimsolve.expr.syntax import Node, equated, symbol
from dimsolve.expr.syntax.printer import show, show_name
from dimsolve.results import InputRange, StatedRange, Stores


class Listing:
    def __init__(self, engine: Engine, writer: Writer) -> None:
        self._store = engine.store
        self._normalizer = engine.normalizer
        self._writer = writer

    def input_range(self, expr: Node) -> InputRange:
        store, terms = self._store, self._store.terms
        members = [expr, *self._equated_with(expr)]
        polys = [self._normalizer.poly(member) for member in members]
        symbols = [terms.symbol(name) for name in dict.fromkeys(name for node in members for name in node.names)]
        interval = EVERYTHING
        for name in dict.fromkeys(terms.atoms[id].name for id in store.equalities.relatives(symbols)):
            for stated, limits in store.stated.ranges.get(name, ()):
                if self._normalizer.poly(stated) in polys:
                    interval = intersect(interval, limits)
        return InputRange(*interval, bounded=interval != EVERYTHING)

    def stores(self) -> Stores:
        store, stated = self._store, self._store.stated
        pairs = [sorted(map(self._shown, pair)) for pair in stated.broadcastable]
        return Stores(
            symbols=tuple(store.names),
            facts=tuple(entry.reason() for entry in store.entries if entry.claim.names or not entry.declared),
            equal=self._classes(),
            gt_one=_distinct(self._shown(expr) for expr in stated.gt_one if self._varies(expr)),
            broadcastable=tuple(dict.fromkeys((a, b) for a, b in pairs if a != b and "1" not in (a, b))),
            ranges=tuple(StatedRange(expr, *limits) for expr, limits in self._ranges().items()),
        )

    def _equated_with(self, expr: Node) -> list[Node]:
        """The other sides of stated equations about `expr` that no substitution has absorbed."""
        poly, ledger = self._normalizer.poly(expr), self._store.ledger
        sides = [
            pair for name in expr.names[:1] for entry in ledger.about.get(name, ()) for pair in equated(entry.claim)
        ]
        return [other for side, other in sides if self._normalizer.poly(side) == poly]

    def _classes(self) -> tuple[tuple[str, ...], ...]:
        """Each class of equal expressions, with its representative first."""
        parents: dict[PolyKey, PolyKey] = {}
        members: dict[PolyKey, dict[str, None]] = {}

        def root(key: PolyKey) -> PolyKey:
            while key in parents:
                key = parents[key]
            return key

        def enter(node: Node) -> PolyKey:
            poly = self._normalizer.poly(node)
            key = P.key(poly)
            if key not in members:
                members[key] = {show(self._writer.write(poly)): None}
            members[key][show_name(node.value) if node.op == "name" else show(node)] = None
            return root(key)

        for name in self._store.names:
            if self._store.terms.symbol(name) in self._store.equalities.definitions:
                enter(symbol(name))
        for left, right in self._store.stated.equal:
            older, newer = enter(left), enter(right)
            if older != newer:
                parents[newer] = older
        classes: dict[PolyKey, dict[str, None]] = {}
        for key, texts in sorted(members.items(), key=lambda item: any(monomial for monomial, _ in item[0])):
            classes.setdefault(root(key), {}).update(texts)
        return tuple(tuple(texts) for texts in classes.values() if len(texts) > 1)

    def _ranges(self) -> dict[str, Interval]:
        merged: dict[str, Interval] = {}
        for stated in self._store.stated.ranges.values():
            for expr, limits in stated:
                text = self._shown(expr) if self._varies(expr) else show(expr)
                merged[text] = intersect(merged.get(text, EVERYTHING), limits)
        return merged

    def _varies(self, expr: Node) -> bool:
        return P.value_of(self._normalizer.poly(expr)) is None

    def _shown(self, expr: Node) -> str:
        return show(self._writer.write(self._normalizer.poly(expr)))


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
