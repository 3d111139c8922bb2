"""Division in normal form, with the identities whose side conditions need ranges or signs."""

from __future__ import annotations

import math

from dimsolve.decide.bounds.intervals import Intervals
from dimsolve.decide.bounds.signs import Signs
from dimsolve.decide.rewrite.comparisons import Comparisons
from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import FLOOR, TRUNC, Kind
from dimsolve.expr.normal.division import cancel_common_factors, floor_by_constant, reflect
from dimsolve.expr.normal.formula import NE
from dimsolve.expr.normal.poly import Poly
from dimsolve.store.store import Store

_MOST_BLOCK_SIZES = 6


class Quotients:
    """With `defined`, a result need only be right where the divisor is not zero."""

    def __init__(self, store: Store, intervals: Intervals, signs: Signs, comparisons: Comparisons) -> None:
        self._store = store
        self._terms = store.terms
        self._intervals = intervals
        self._signs = signs
        self._comparisons = comparisons

    def floor(self, numerator: Poly, divisor: Poly, defined: bool) -> Poly:
        if not numerator or not divisor:
            return P.ZERO
        constant = P.value_of(divisor)
        if constant is not None:
            return self._by_constant(numerator, constant)
        sign = self._signs.sign(divisor)
        if (sign or divisor[P.leading(divisor)]) < 0:
            numerator, divisor = P.negate(numerator), P.negate(divisor)
        if not (sign or defined or self._nonzero(divisor)):
            return self._atom(FLOOR, numerator, divisor)
        cancelled = cancel_common_factors(numerator, divisor)
        if cancelled[1] != divisor:
            return self.floor(*cancelled, defined=True)
        whole, rest = P.long_divide(numerator, divisor)
        if whole and len(P.variable_part(rest)) < len(P.variable_part(numerator)):
            return P.add(whole, self.floor(rest, divisor, defined=True))
        return self._by_positive(numerator, divisor) if sign else self._atom(FLOOR, numerator, divisor)

    def truncated(self, numerator: Poly, divisor: Poly, defined: bool) -> Poly:
        """Odd in both operands, and the same as `//` when neither is negative."""
        if not numerator or not divisor:
            return P.ZERO
        top, bottom = self._weak_sign(numerator), self._weak_sign(divisor)
        if top and bottom:
            return P.scale(self.floor(P.scale(numerator, top), P.scale(divisor, bottom), defined), top * bottom)
        if defined or self._nonzero(divisor):
            if (exact := P.exact_quotient(numerator, divisor)) is not None:
                return exact
            cancelled = cancel_common_factors(numerator, divisor)
            if cancelled[1] != divisor:
                return self.truncated(*cancelled, defined=True)
        top, bottom = (1 if poly[min(P.variable_part(poly) or poly)] > 0 else -1 for poly in (numerator, divisor))
        numerator, divisor = P.scale(numerator, top), P.scale(divisor, bottom)
        if (digits := self._of_truncated_remainder(numerator, divisor)) is not None:
            return P.scale(digits, top * bottom)
        if inner := self._terms.sole_atom(numerator, TRUNC):
            numerator, divisor = inner.args[0], P.multiply(inner.args[1], divisor)
        return P.scale(self._atom(TRUNC, numerator, divisor), top * bottom)

    def whole_remainder(self, kind: Kind, numerator: Poly, divisor: Poly) -> Poly:
        """`%` or `truncmod` as one atom."""
        return self._atom(kind, numerator, divisor)

    def _of_truncated_remainder(self, numerator: Poly, divisor: Poly) -> Poly | None:
        """`truncdiv(truncmod(a, k*d), d) == truncdiv(a, d) - k*truncdiv(a, k*d)`, for constants k, d > 0."""
        size = P.value_of(divisor)
        for atom in map(self._terms.atoms.__getitem__, sorted(P.atoms_of(numerator))):
            modulus = P.value_of(atom.args[1]) if atom.kind is TRUNC else None
            if size and modulus and modulus % size == 0:
                quotient = P.of_atom(atom.id)
                if numerator == P.add(atom.args[0], quotient, -modulus):
                    return P.add(self.truncated(atom.args[0], divisor, defined=True), quotient, -modulus // size)
        return None

    def _by_constant(self, numerator: Poly, divisor: int) -> Poly:
        whole, sign, rest, reduced = floor_by_constant(self._terms, numerator, divisor)
        if not rest:
            return whole
        if len(whole) > (() in whole) and divisor > 0 and (only := self._block(numerator, divisor)) is not None:
            return P.constant(only)
        return P.add(whole, self._in_lowest_terms(rest, reduced), sign)

    def _in_lowest_terms(self, numerator: Poly, divisor: int) -> Poly:
        """`(g*a + b) // (g*d) == (a + k) // d` when `b // g` is always k."""
        sizes = {math.gcd(c, divisor) for monomial, c in numerator.items() if monomial} - {1}
        for size in sorted(sizes, reverse=True)[:_MOST_BLOCK_SIZES]:
            small = {monomial: c for monomial, c in numerator.items() if c % size}
            if (block := self._block(small, size)) is not None:
                large = P.shrink(P.subtract(numerator, small), size)
                return self._by_constant(P.offset(large, block), divisor // size)
        if inner := self._terms.sole_atom(numerator, FLOOR):
            return self.floor(inner.args[0], P.scale(inner.args[1], divisor), defined=False)
        return self._atom(FLOOR, numerator, P.constant(divisor))

    def _block(self, poly: Poly, size: int) -> int | None:
        """`poly // size`, if that has only one value."""
        low, high = self._intervals.of(poly)
        return low // size if low is not None and high is not None and low // size == high // size else None

    def _by_positive(self, numerator: Poly, divisor: Poly) -> Poly:
        if (only := self._only_quotient(numerator, divisor)) is not None:
            return P.constant(only)
        for atom in dict.fromkeys(P.common_monomial(divisor)):  # (g*a + b) // (g*d) == a // d for 0 <= b < g
            large, small = P.split(numerator, atom)
            if large and self._is_remainder(small, P.of_atom(atom)):
                return self.floor(large, P.cancel(divisor, (atom,)), defined=True)
        if inner := self._terms.sole_atom(numerator, FLOOR):  # a // c // d == a // (c*d) for d > 0
            return self.floor(inner.args[0], P.multiply(inner.args[1], divisor), defined=False)
        if P.value_of(numerator) is None and numerator[P.leading(numerator)] < 0:
            return P.offset(P.negate(self._atom(FLOOR, reflect(numerator, P.ZERO), divisor)), -1)
        return self._atom(FLOOR, numerator, divisor)

    def _only_quotient(self, numerator: Poly, divisor: Poly) -> int | None:
        """The quotient at the sample, if it is proved to be the quotient everywhere."""
        sample = self._store.sample()
        guess = sample.value(numerator) // max(sample.value(divisor), 1)
        return guess if self._is_remainder(P.add(numerator, divisor, -guess), divisor) else None

    def _is_remainder(self, poly: Poly, divisor: Poly) -> bool:
        return self._signs.non_negative(poly) and self._signs.positive(P.subtract(divisor, poly))

    def _weak_sign(self, poly: Poly) -> int:
        return 1 if self._signs.non_negative(poly) else -1 if self._signs.non_negative(P.negate(poly)) else 0

    def _nonzero(self, poly: Poly) -> bool:
        return self._signs.proves(self._comparisons.compare(NE, poly))

    def _atom(self, kind: Kind, numerator: Poly, divisor: Poly) -> Poly:
        return self._intervals.atom_or_constant(self._terms.compound(kind, (numerator, divisor)))
