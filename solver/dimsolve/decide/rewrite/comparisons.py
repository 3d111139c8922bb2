"""Comparisons in normal form: decided by intervals where they can be, and stated about the simplest thing."""

from __future__ import annotations

from dimsolve.decide.bounds.intervals import Intervals
from dimsolve.expr.normal import interval as I
from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import FLOOR, GROUP, MAX, TRUNC, Atom
from dimsolve.expr.normal.formula import EQ, GE, LE, NE, Formula, Literal, conjoin, disjoin, negate
from dimsolve.expr.normal.poly import Poly
from dimsolve.store.store import Store

_MOST_ALTERNATIVES = 8


class Comparisons:
    def __init__(self, store: Store, intervals: Intervals) -> None:
        self._store = store
        self._intervals = intervals

    def at_least(self, poly: Poly, bound: int = 0) -> Formula:
        variable = P.variable_part(poly)
        bound -= poly.get((), 0)
        if not variable:
            return bound <= 0
        times = P.signed_content(variable)
        form = self._store.terms.form(P.shrink(variable, times))
        return self.simplified(
            Literal(GE, form, -(-bound // times)) if times > 0 else Literal(LE, form, bound // times)
        )

    def at_most(self, poly: Poly, bound: int = 0) -> Formula:
        return negate(self.at_least(poly, bound + 1))

    def equal(self, poly: Poly, bound: int = 0) -> Formula:
        variable = P.variable_part(poly)
        bound -= poly.get((), 0)
        if not variable:
            return bound == 0
        times = P.signed_content(variable)
        if bound % times:
            return False
        return self.simplified(Literal(EQ, self._store.terms.form(P.shrink(variable, times)), bound // times))

    def compare(self, op: str, poly: Poly, bound: int = 0) -> Formula:
        if op in (GE, LE):
            return self.at_least(poly, bound) if op == GE else self.at_most(poly, bound)
        return self.equal(poly, bound) if op == EQ else negate(self.equal(poly, bound))

    def broadcastable(self, left: Poly, right: Poly) -> Formula:
        return disjoin([self.equal(left, 1), self.equal(right, 1), self.equal(P.subtract(left, right))])

    def simplified(self, literal: Literal) -> Formula:
        op, form, bound = literal
        if op == LE:
            return negate(self.simplified(Literal(GE, form, bound + 1)))
        if op == NE:
            return negate(self.simplified(Literal(EQ, form, bound)))
        low, high = self._intervals.of_form(form)
        if high is not None and high < bound:
            return False
        if low is not None and low >= bound and (op == GE or low > bound or high == bound):
            return op == GE or low == bound
        if op == EQ and (NE, form, bound) in self._store.constraints.active:
            return False
        if form.plain:
            return literal
        if form.atom is not None:
            return self._unfolded(literal, self._store.terms.atoms[form.atom])
        return self._factored(literal) if bound == 0 or (bound == 1 and op == GE) else literal

    def _unfolded(self, literal: Literal, atom: Atom) -> Formula:
        """A limit on a quotient by a constant is one on its numerator, and a limit on a `max` one on its operands."""
        op, _, bound = literal
        if atom.kind is GROUP:
            return self.compare(op, atom.args[0], bound)
        if atom.kind is MAX and op == GE and len(atom.args) <= _MOST_ALTERNATIVES:
            return disjoin([self.at_least(arg, bound) for arg in atom.args])
        divisor = P.value_of(atom.args[1]) if atom.kind is FLOOR or atom.kind is TRUNC else None
        if divisor is None:
            return literal

        def reaches(quotient: int) -> Formula:
            rounds_up = atom.kind is TRUNC and quotient <= 0
            return self.at_least(atom.args[0], (quotient - 1) * divisor + 1 if rounds_up else quotient * divisor)

        return reaches(bound) if op == GE else conjoin([reaches(bound), negate(reaches(bound + 1))])

    def _factored(self, literal: Literal) -> Formula:
        """A product is zero when a factor is, and a positive factor does not change a sign."""
        op, form, bound = literal
        common = P.common_monomial(form.poly)
        if op == EQ and common:
            factors = [*map(P.of_atom, dict.fromkeys(common)), P.cancel(form.poly, common)]
            return disjoin([self.equal(factor) for factor in factors])
        positive = tuple([atom for atom in common if I.at_least(self._intervals.of_monomial((atom,)), 1)])
        return self.at_least(P.cancel(form.poly, positive), bound) if positive else literal
