"""Proving that one amount is never less than another.

The claim is non-linear, so it is reduced to linear ones. A term is bounded by a multiple of another when each of
its factors is bounded by a multiple of the other's factors in the same symbols. Then each term by which the
small amount exceeds the large one is paid for out of terms that the large one has to spare.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

from dimsolve.expr.evaluate import Undefined, evaluate, holds
from dimsolve.expr.syntax import Node
from dimsolve.graph.costs.amounts import Amount, Amounts, Term
from dimsolve.graph.factors import Group, grouped, multiplied_out

_LARGE = 2**20  # a sample size at which the highest power of a dim is what counts
_SCANNED = 64  # sizes tried in search of a valid one
_VARIED = 8  # symbols that get sample points of their own
_MOST_QUESTIONS = 16  # put to the solver whole, each at the price of a hundred nodes


class Order:
    def __init__(self, amounts: Amounts) -> None:
        self._amounts, self._sizes = amounts, amounts.sizes
        self._samples: dict[Term, list[int]] = {}
        self._term_ratios: dict[tuple[Term, Term], Fraction | None] = {}
        self._group_ratios: dict[Group, Fraction | None] = {}
        self._asked: dict[str, bool] = {}

    def magnitude(self, amount: Amount) -> int:
        """The amount at large sizes, for sorting."""
        return sum(coefficient * self._sampled(term)[-1] for term, coefficient in amount.items())

    def covers(self, large: Amount, small: Amount) -> bool:
        """Whether `large >= small` is proved for all valid sizes."""
        short = {term: gap for term, size in small.items() if (gap := size - large.get(term, 0)) > 0}
        if not short:
            return True
        spare = {term: gap for term, size in large.items() if (gap := size - small.get(term, 0)) > 0}
        for point in self._valid_points:
            if self._at(spare, point) < self._at(short, point):
                return False
        return self._pays_for(spare, short) or self._ask(spare, short)

    def _at(self, amount: Amount, point: int) -> int:
        return sum([coefficient * self._sampled(term)[point] for term, coefficient in amount.items()])

    def _pays_for(self, spare: Amount, short: Amount) -> bool:
        purse: dict[Term, Fraction | int] = dict(spare)
        sources = sorted(spare, key=lambda term: self._sampled(term)[-1])
        for term in sorted(short, key=lambda term: -self._sampled(term)[-1]):
            owed: Fraction | int = short[term]
            for source in sources:
                ratio = self._term_ratio(term, source) if owed and purse[source] else None
                if ratio is not None:
                    paid = min(owed, purse[source] / ratio)
                    owed, purse[source] = owed - paid, purse[source] - paid * ratio
            if owed:
                return False
        return True

    def _ask(self, spare: Amount, short: Amount) -> bool:
        claim = f"{self._amounts.text(spare)} >= {self._amounts.text(short)}"
        if claim not in self._asked and len(self._asked) < _MOST_QUESTIONS and len(spare) + len(short) <= 5:
            self._asked[claim] = bool(self._sizes.context.check(claim, effort=0))
        return self._asked.get(claim, False)

    def _term_ratio(self, small: Term, large: Term) -> Fraction | None:
        """A number k for which `small <= k*large` is proved."""
        if (small, large) not in self._term_ratios:
            left, right = Counter(small), Counter(large)
            ratio: Fraction | None = None
            if all(self._non_negative(factor) for factor in left & right):
                groups = grouped(self._sizes, (left - right).elements(), (right - left).elements())
                guesses = [self._guess(group) for group in groups]
                if all(guesses) and all(map(self._group_ratio, groups)):
                    ratio = math.prod(filter(None, guesses), start=Fraction(1))
            self._term_ratios[small, large] = ratio
        return self._term_ratios[small, large]

    def _non_negative(self, factor: str) -> bool:
        return bool(self._sizes.context.check(f"{factor} >= 0", effort=0))

    def _guess(self, group: Group) -> Fraction | None:
        pairs = list(zip(self._sampled(group.left), self._sampled(group.right), strict=True))
        if any(right <= 0 < left or left > 4096 * right for left, right in pairs):
            return None
        worst = max((Fraction(left, right) for left, right in set(pairs) if right > 0), default=Fraction(0))
        return Fraction(math.ceil(worst * 64), 64) or None

    def _group_ratio(self, group: Group) -> Fraction | None:
        if group not in self._group_ratios:
            ratio = self._guess(group) or Fraction(0)
            left, right = multiplied_out(group.left), multiplied_out(group.right)
            claim = f"0 <= {left * ratio.denominator} <= {right * ratio.numerator}"
            self._group_ratios[group] = ratio if self._sizes.context.check(claim, effort=0) else None
        return self._group_ratios[group]

    def _sampled(self, term: Term) -> list[int]:
        values = self._samples.get(term)
        if values is None:
            if len(term) == 1:
                values = _values(self._sizes.tree(term[0]), self._points)
            else:
                columns = [self._sampled((factor,)) for factor in term] or [[1] * len(self._points)]
                values = list(map(math.prod, zip(*columns, strict=True)))
            self._samples[term] = values
        return values

    @cached_property
    def _facts(self) -> list[Node]:
        return [entry.claim for entry in self._sizes.context._solver.store.entries if not entry.declared]

    @cached_property
    def _points(self) -> list[dict[str, int]]:
        """Sizes that choose which proofs to try, and prove nothing. The last has every symbol large."""
        names = sorted(self._sizes.taken_names)
        corners = {name: self._corners(name) for name in names}
        low, some, high = ({name: corners[name][index] for name in names} for index in range(3))
        points = [low, some]
        for name in names[:_VARIED]:
            points += [some | {name: high[name]}, high | {name: some[name]}, high | {name: low[name]}]
        return [*{tuple(point.values()): point for point in points if point != high}.values(), high]

    def _corners(self, name: str) -> list[int]:
        """The least size of a symbol, its least positive size, and a large one."""
        found = self._sizes.context.bounds(self._sizes.symbol(name).text, effort=0)
        low = found.min or 0
        high = low + _LARGE if found.max is None else found.max
        own = [fact for fact in self._facts if fact.names == (name,)]

        def valid(start: int, step: int) -> int:
            sizes = range(start, start + step * _SCANNED, step)
            return next((size for size in sizes if all(holds(fact, {name: size}) for fact in own)), start)

        return [valid(low, 1), valid(min(max(low, 1), high), 1), valid(high, -1)]

    @cached_property
    def _valid_points(self) -> list[int]:
        return [at for at, point in enumerate(self._points) if all(holds(fact, point) for fact in self._facts)]


def _values(tree: Node, points: list[dict[str, int]]) -> list[int]:
    keys = [tuple([point[name] for name in tree.names]) for point in points]
    known = {key: _value(tree, dict(zip(tree.names, key, strict=True))) for key in set(keys)}
    return [known[key] for key in keys]


def _value(tree: Node, point: Mapping[str, int]) -> int:
    try:
        return int(evaluate(tree, point))
    except Undefined:
        return 0
