"""Proving that one amount is never less than another.

The claim is non-linear, so it is reduced to linear ones. A term is bounded by a multiple of another when each of
its factors is bounded by a multiple of the other's factors in the same symbols. Then each term by which the
small amount exceeds the large one is paid for out of terms that the large one has to spare.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from dimsolve.expr.syntax import Node
from dimsolve.expr.syntax.evaluate import Undefined, evaluate, holds
from dimsolve.expr.syntax.printer import show
from dimsolve.graph.costs.amounts import Amount, Amounts, Term, multiplied
from dimsolve.graph.shapes.products import Group, grouped, multiplied_out
from dimsolve.graph.shapes.rewording import evident_range

_LARGE = 2**20  # a sample size at which the highest power of a dim is what counts
_SCANNED = 64  # sizes tried in search of a valid one
_VARIED = 8  # symbols that get sample points of their own
_WORST_RATIO = 4096
_PARTS = 2**24  # coefficients are spent in whole parts of this size, rounded against the proof


@dataclass(frozen=True, slots=True)
class Measured:
    """An amount made ready for comparing."""

    amount: Amount
    terms: Amount  # with sums of sizes multiplied out, so that `(past + seq)*batch` can be set against `past*batch`
    samples: list[int]  # at valid sizes
    magnitude: int  # at large sizes, for sorting


class Order:
    def __init__(self, amounts: Amounts) -> None:
        self._sizes = amounts.sizes
        self._samples: dict[Term, list[int]] = {}
        self._term_ratios: dict[tuple[Term, Term], Fraction | None] = {}
        self._group_ratios: dict[Group, Fraction | None] = {}
        self._expansions: dict[Term, Amount] = {}

    def measured(self, amount: Amount) -> Measured:
        terms: dict[Term, int] = {}
        for term, coefficient in amount.items():
            if term not in self._expansions:
                self._expansions[term] = functools.reduce(multiplied, map(self._addends, term), {(): 1})
            for part, times in self._expansions[term].items():
                terms[part] = terms.get(part, 0) + coefficient * times
        columns = [self._sampled(term) for term in terms] or [[0] * len(self._points)]
        totals = [sum(map(operator.mul, terms.values(), row)) for row in zip(*columns, strict=True)]
        return Measured(amount, terms, [totals[point] for point in self._refuting], totals[-1])

    def _addends(self, factor: str) -> Amount:
        tree = self._sizes.tree(factor)
        if tree.op != "+" or not all(arg.op == "name" or (arg.op == "int" and arg.value > 0) for arg in tree.args):
            return {(factor,): 1}
        constant = sum(arg.value for arg in tree.args if arg.op == "int")
        return Counter[Term]((show(arg),) for arg in tree.args if arg.op == "name") + Counter[Term]({(): constant})

    def covers(self, large: Measured, small: Measured) -> bool:
        """Whether `large >= small` is proved for all valid sizes."""
        if not all(map(operator.ge, large.samples, small.samples)):
            return False
        return self._pays_for(_excess(large.terms, small.terms), _excess(small.terms, large.terms))

    def _pays_for(self, spare: Amount, short: Amount) -> bool:
        purse = {term: spare[term] * _PARTS for term in sorted(spare, key=lambda term: self._sampled(term)[-1])}
        for term in sorted(short, key=lambda term: -self._sampled(term)[-1]):
            owed = short[term] * _PARTS
            for source, held in purse.items():
                ratio = self._term_ratio(term, source) if owed and held else None
                if ratio is not None:
                    paid = min(owed, held * ratio.denominator // ratio.numerator)
                    owed, purse[source] = owed - paid, held + -paid * ratio.numerator // ratio.denominator
            if owed:
                return False
        return True

    def _term_ratio(self, small: Term, large: Term) -> Fraction | None:
        """A number k for which `small <= k*large` is proved."""
        if (small, large) not in self._term_ratios:
            self._term_ratios[small, large] = self._find_ratio(small, large) if self._may_bound(small, large) else None
        return self._term_ratios[small, large]

    def _may_bound(self, small: Term, large: Term) -> bool:
        left, right = self._sampled(small), self._sampled(large)
        return all(left[point] <= _WORST_RATIO * right[point] for point in self._refuting)

    def _find_ratio(self, small: Term, large: Term) -> Fraction | None:
        left, right = Counter(small), Counter(large)
        if not all(self._sizes.context.check(f"{factor} >= 0", effort=0) for factor in left & right):
            return None
        groups = grouped(self._sizes, (left - right).elements(), (right - left).elements())
        unmatched = [group for group in groups if not group.left or not group.right]
        if len(unmatched) == 2 and self._are_related(*unmatched):  # as `seq` and `total` are by `seq <= total`
            joined = Group(unmatched[0].left + unmatched[1].left, unmatched[0].right + unmatched[1].right)
            groups = [joined, *(group for group in groups if group not in unmatched)]
        product = Fraction(1)
        for group in groups:
            if group not in self._group_ratios:
                self._group_ratios[group] = self._group_ratio(group)
            if (ratio := self._group_ratios[group]) is None:
                return None
            product *= ratio
        return product

    def _are_related(self, *groups: Group) -> bool:
        names = [{name for each in g.left + g.right for name in self._sizes.tree(each).names} for g in groups]
        return any(all(not some.isdisjoint(fact.names) for some in names) for fact in self._facts)

    def _group_ratio(self, group: Group) -> Fraction | None:
        """The worst ratio among the samples, if the solver proves that it is the worst of all."""
        lefts, rights = self._sampled(group.left), self._sampled(group.right)
        pairs = {(lefts[point], rights[point]) for point in self._refuting}
        if any(left > _WORST_RATIO * right for left, right in pairs):
            return None
        ratio = Fraction(max((-(-64 * left // right) for left, right in pairs if right > 0), default=0) or 64, 64)
        left, right = multiplied_out(group.left), multiplied_out(group.right)
        claim = f"0 <= {left * ratio.denominator} <= {right * ratio.numerator}"
        return ratio if self._sizes.context.check(claim, effort=0) else None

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

    @functools.cached_property
    def _facts(self) -> list[Node]:
        return [entry.claim for entry in self._sizes.context._solver.store.entries if not entry.declared]

    @functools.cached_property
    def _points(self) -> list[dict[str, int]]:
        """Sizes that choose which proofs to try, and prove nothing. The last has every symbol large."""
        names = sorted(self._sizes.taken_names)
        corners = {name: self._corners(name) for name in names}
        low, some, high = ({name: corners[name][index] for name in names} for index in range(3))
        points = [low, some]
        for name in names[:_VARIED]:
            points += [some | {name: high[name]}, high | {name: some[name]}, high | {name: low[name]}]
        distinct = {tuple(point.values()): point for point in points if point != high}
        return [*(self._repaired(point, corners) for point in distinct.values()), high]

    def _repaired(self, point: dict[str, int], corners: Mapping[str, list[int]]) -> dict[str, int]:
        """`point`, with a symbol moved to another corner for each fact that this satisfies."""
        for fact in self._facts:
            if len(fact.names) > 1 and not holds(fact, point):
                moves = (point | {name: size} for name in reversed(fact.names) for size in corners[name][::-1])
                point = next((moved for moved in moves if holds(fact, moved)), point)
        return point

    def _corners(self, name: str) -> list[int]:
        """The least size of a symbol, its least positive size, and a large one."""
        low, high = evident_range(self._sizes.context, name, _LARGE)
        own = [fact for fact in self._facts if fact.names == (name,)]

        def valid(start: int, step: int) -> int:
            sizes = range(start, start + step * _SCANNED, step)
            return next((size for size in sizes if all(holds(fact, {name: size}) for fact in own)), start)

        return [valid(low, 1), valid(min(max(low, 1), high), 1), valid(high, -1)]

    @functools.cached_property
    def _refuting(self) -> list[int]:
        """The valid points. No proof is tried for a claim that is false at one."""
        return [at for at, point in enumerate(self._points) if all(holds(fact, point) for fact in self._facts)]


def _excess(amount: Amount, other: Amount) -> Amount:
    return {term: gap for term, size in amount.items() if (gap := size - other.get(term, 0)) > 0}


def _values(tree: Node, points: list[dict[str, int]]) -> list[int]:
    keys = [tuple([point[name] for name in tree.names]) for point in points]
    known = {key: _value(tree, dict(zip(tree.names, key, strict=True))) for key in set(keys)}
    return [known[key] for key in keys]


def _value(tree: Node, point: Mapping[str, int]) -> int:
    try:
        return int(evaluate(tree, point))
    except Undefined:
        return 0
