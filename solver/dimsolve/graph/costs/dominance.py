"""Which amounts never exceed others. Samples suggest a claim, and the solver decides it.

A claim about two amounts is not linear, and the solver is slow to settle it whole. So it is first put in linear
parts: a term that the larger amount lacks is traded for a multiple of one that it has, where the solver proves
that factor by factor.
"""

from __future__ import annotations

import functools
import itertools
import operator
from fractions import Fraction

from dimsolve.expr.normal import poly
from dimsolve.expr.normal.poly import ZERO, Monomial, Poly, PolyKey
from dimsolve.graph.core.dims import Truth, all_of, claim_of, ge, le
from dimsolve.graph.costs.amounts import Amounts
from dimsolve.graph.costs.samples import Samples
from dimsolve.graph.shapes.products import Group, grouped, multiplied_out

_WORST_RATIO = 4096
_PARTS = 2**24  # coefficients are traded in whole parts of this size, rounded against the claim
_MOST_FAILURES = 3  # of the solver on whole claims, after which it is asked no more of them
_MOST_COMPARED = 32  # amounts among which the costlier questions are asked


class Order:
    def __init__(self, amounts: Amounts) -> None:
        self.amounts = amounts
        self._term_ratio = functools.cache(self._find_term_ratio)
        self._group_ratio = functools.cache(self._find_group_ratio)
        self._opened = functools.cache(self._multiplied_out)
        self._patience = _MOST_FAILURES
        self._values: dict[PolyKey, list[int]] = {}

    @functools.cached_property
    def _samples(self) -> Samples:
        return Samples(self.amounts)

    def magnitude(self, amount: Poly) -> int:
        """For sorting: the amount at large sizes."""
        return max(self._sampled(amount), default=0)

    def undominated(self, amounts: list[Poly], quickly: bool = False) -> list[Poly]:
        """Some of the amounts that have the same maximum as all, at every valid size. The largest come first."""
        by_variable_part: dict[PolyKey, Poly] = {}
        for amount in _local_maxima(amounts):
            key = poly.key(poly.variable_part(amount))
            if amount.get((), 0) >= by_variable_part.get(key, ZERO).get((), 0):
                by_variable_part[key] = amount
        kept: list[Poly] = []
        for new in sorted(by_variable_part.values(), key=self.magnitude, reverse=True):
            if not any(self.covers(old, new, quickly=True) for old in kept):
                kept.append(new)
        for amount in kept[::-1] if len(kept) <= _MOST_COMPARED and not quickly else ():
            others = [other for other in kept if other is not amount]
            if self._is_below_a_mean(amount, others) or any(self.covers(other, amount) for other in others):
                kept = others
        return kept

    def covers(self, large: Poly, small: Poly, quickly: bool = False) -> bool:
        """Whether `large >= small` is proved for all valid sizes."""
        if not all(map(operator.ge, self._sampled(large), self._sampled(small))):
            return False
        excess = poly.subtract(large, small)
        if self._trades_even(excess):
            return True
        if quickly or not self._patience:
            return False
        proved = self._proves(ge(self.amounts.dim(excess), 0))
        self._patience -= not proved
        return proved

    def _is_below_a_mean(self, amount: Poly, others: list[Poly]) -> bool:
        """One amount may be the larger at small sizes and another at large ones. No mean of the two exceeds both."""
        for first, second in itertools.combinations(others, 2):
            if (weight := _weight(*map(self._sampled, (first, second, amount)))) is not None:
                mean = poly.add(poly.scale(first, weight), second, _PARTS - weight)
                if self._trades_even(poly.add(mean, amount, -_PARTS)):
                    return True
        return False

    def _sampled(self, amount: Poly) -> list[int]:
        if (key := poly.key(amount)) not in self._values:
            self._values[key] = self._samples.of(amount)
        return self._values[key]

    def _proves(self, claim: Truth) -> bool:
        return self.amounts.sizes.solver.proves(claim_of(claim), effort=0)

    def _multiplied_out(self, term: Monomial) -> Poly:
        """With sums of sizes opened, so that `(past + seq)*batch` can be set against `past*batch`."""
        amounts, result = self.amounts, poly.ONE
        for atom in term:
            factor = amounts.factors[atom]
            parts = amounts.sizes.solver.expand(factor) if factor.op == "+" else {}
            if not parts or any(part.op != "name" for factors in parts for part in factors):
                parts = {(factor,): 1}
            result = poly.multiply(result, {amounts.monomial(factors): times for factors, times in parts.items()})
        return result

    def _trades_even(self, difference: Poly) -> bool:
        """Whether the positive terms make up for the negative ones. The largest debt takes the smallest terms first."""
        excess: Poly = {}
        for term, coefficient in difference.items():
            poly.accumulate(excess, self._opened(term), coefficient)
        terms = sorted(excess, key=lambda term: max(self._samples.of_term(term), default=0))
        spare = {term: excess[term] * _PARTS for term in terms if excess[term] > 0}
        for term in reversed(terms):
            owed = max(-excess[term], 0) * _PARTS
            for source, held in spare.items():
                if owed and held and (ratio := self._term_ratio(term, source)):
                    paid = min(owed, held * ratio.denominator // ratio.numerator)
                    owed, spare[source] = owed - paid, held + -paid * ratio.numerator // ratio.denominator
            if owed:
                return False
        return True

    def _find_term_ratio(self, small: Monomial, large: Monomial) -> Fraction | None:
        """A number k for which `small <= k*large` is proved."""
        if self._worst_ratio(small, large) is None:
            return None
        shared, factor = poly.common_monomial([small, large]), self.amounts.factors.__getitem__
        groups = grouped(*(map(factor, poly.without(term, shared) or ()) for term in (small, large)))
        lone = [group for group in groups if not group.left or not group.right]
        if any(group.left for group in lone):  # only a fact such as `seq <= total` can bound these
            joined = Group(sum((group.left for group in lone), ()), sum((group.right for group in lone), ()))
            groups = [joined, *(group for group in groups if group not in lone)]
        ratio = Fraction(1)
        for group in [*groups, *(Group((factor(atom),), (factor(atom),)) for atom in shared)]:
            if (part := self._group_ratio(group)) is None:
                return None
            ratio *= part
        return ratio

    def _find_group_ratio(self, group: Group) -> Fraction | None:
        ratio = self._worst_ratio(*map(self.amounts.monomial, (group.left, group.right)))
        if ratio is None:
            return None
        left, right = multiplied_out(group.left) * ratio.denominator, multiplied_out(group.right) * ratio.numerator
        return ratio if self._proves(all_of(ge(left, 0), le(left, right))) else None

    def _worst_ratio(self, small: Monomial, large: Monomial) -> Fraction | None:
        pairs = set(zip(self._samples.of_term(small), self._samples.of_term(large), strict=True))
        if any(left > _WORST_RATIO * right for left, right in pairs):
            return None
        return Fraction(max((-(-64 * left // right) for left, right in pairs if right > 0), default=0) or 64, 64)


def _weight(first: list[int], second: list[int], covered: list[int]) -> int | None:
    """How many of `_PARTS` the first must have in a mean with the second that is never below `covered`."""
    low, high = 1, _PARTS - 1
    for a, b, least in zip(first, second, covered, strict=True):
        if a < least > b:
            return None
        if b < least:
            low = max(low, -((b - least) * _PARTS // (a - b)))
        elif a < least:
            high = min(high, (b - least) * _PARTS // (b - a))
    return (low + high) // 2 if low <= high else None


def _local_maxima(amounts: list[Poly]) -> list[Poly]:
    """Without those that a neighbour covers term by term, which is most of them."""
    kept: list[Poly] = []
    for amount in amounts:
        while kept and _within(kept[-1], amount):
            kept.pop()
        if not kept or not _within(amount, kept[-1]):
            kept.append(amount)
    return kept


def _within(small: Poly, large: Poly) -> bool:
    return all(size <= large.get(term, 0) for term, size in small.items())
