"""Syntax to normal form, under what the store knows now.

The result equals the node wherever the node is defined. Apart from the definitions, everything
consulted on the way is about the symbols collected in `reads`, so `stamp` says how long it stands.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

from dimsolve.decide.budget import Budget
from dimsolve.decide.rewrite.comparisons import Comparisons
from dimsolve.decide.rewrite.max_select import MaxSelect
from dimsolve.decide.rewrite.quotients import Quotients
from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import BROADCAST, FLOOR, GROUP, MAX, SYMBOL, TRUNC, Atom
from dimsolve.expr.normal.formula import Condition, Formula, Literal, conjoin, join, negate
from dimsolve.expr.normal.poly import Poly
from dimsolve.expr.syntax import Node
from dimsolve.limits import Limits
from dimsolve.store.store import Store

_Normal = TypeVar("_Normal")
_MOST_EXPANDED_TERMS = 256
_HIGHEST_DEGREE = 2048
_MOST_PAIRED = 12
_BITS_PER_DIGIT = math.log2(10)
_REMEMBERED = 8_000
_WORTH_REMEMBERING = 5  # leaves, for a sum or product


class Normalizer:
    def __init__(
        self,
        store: Store,
        comparisons: Comparisons,
        quotients: Quotients,
        max_select: MaxSelect,
        budget: Budget,
        limits: Limits,
    ) -> None:
        self._store = store
        self._terms = store.terms
        self._definitions = store.equalities.definitions
        self._definition_stamps = store.equalities.stamps
        self._comparisons = comparisons
        self._quotients = quotients
        self._max_select = max_select
        self._budget = budget
        self.limits = limits
        self._known: dict[Node | int, tuple[Any, set[int], int]] = {}
        self.reads: set[int] = set()

    def stamp(self, reads: set[int]) -> int:
        stamp = self._definition_stamps[-1]
        local = self._store.clock.local(reads) if reads else 0
        return local if local > stamp else stamp

    def poly(self, node: Node) -> Poly:
        op = node.op
        if op == "name":
            return self.symbol(self._terms.symbol(node.value))
        if op == "int":
            return P.constant(node.value)
        if op in ("+", "*", "neg", "**"):
            if node.size < _WORTH_REMEMBERING:
                return self._arithmetic(node)
            return self._remembered(node, self._arithmetic)
        return self._remembered(node, self._function)

    def formula(self, node: Node) -> Formula:
        return self._remembered(node, self._claim)

    def symbol(self, id: int) -> Poly:
        if id not in self._definitions:
            return {(id,): 1}
        return self.refresh(self._store.equalities.find(id, self.refresh))

    def refresh(self, poly: Poly) -> Poly:
        """A polynomial from earlier, brought up to date. It keeps its value everywhere, defined or not."""
        changed = {}
        for id in P.atoms_of(poly):
            fresh = self.symbol(id) if self._terms.atoms[id].kind is SYMBOL else self._remembered(id, self._rebuilt)
            if len(fresh) != 1 or fresh.get((id,)) != 1:
                changed[id] = fresh
        if not changed:
            return poly
        total: Poly = {}
        for monomial, coefficient in poly.items():
            kept = {tuple([id for id in monomial if id not in changed]): coefficient}
            P.accumulate(total, self._product([kept, *[changed[id] for id in monomial if id in changed]]))
        return total

    def refresh_condition(self, condition: Condition) -> Formula:
        if not isinstance(condition, Literal):
            return join(condition.op, map(self.refresh_condition, condition.parts))
        poly = self._consulted(self.refresh(condition.form.poly))
        if poly is condition.form.poly:
            return self._comparisons.simplified(condition)
        return self._comparisons.compare(condition.op, poly, condition.bound)

    def choosing(self, conditions: list[Condition], atom: int, value: Poly) -> list[Formula]:
        """The conditions with `atom` replaced by `value`, at any depth."""
        remembered, self._known = self._known, {atom: (value, set(), self.stamp(set()))}
        try:
            return [self.refresh_condition(condition) for condition in conditions]
        finally:
            self._known = remembered

    def _consulted(self, poly: Poly) -> Poly:
        """`poly`, noted as one whose ranges and facts are about to be used."""
        reads, atoms = self.reads, self._terms.atoms
        for monomial in poly:
            for atom in monomial:
                reads |= atoms[atom].symbols
        return poly

    def _operands(self, nodes: tuple[Node, ...]) -> list[Poly]:
        return [self._consulted(self.poly(node)) if node.op != "int" else P.constant(node.value) for node in nodes]

    def _remembered(self, key: Any, compute: Callable[[Any], _Normal]) -> _Normal:
        known = self._known.get(key)
        if known is not None and known[2] == self.stamp(known[1]):
            self.reads |= known[1]
            remembered: _Normal = known[0]
            return remembered
        outer, self.reads = self.reads, set()
        normal = compute(key)
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        self._known[key] = normal, self.reads, self.stamp(self.reads)
        outer |= self.reads
        self.reads = outer
        self._budget.charge(2)
        return normal

    def _arithmetic(self, node: Node) -> Poly:
        op = node.op
        if op == "+":
            total: Poly = {}
            for arg in node.args:
                P.accumulate(total, self._term(arg.args) if arg.op == "*" else self.poly(arg))
            return total
        if op == "*":
            return self._term(node.args)
        base = self.poly(node.args[0])
        if op == "neg":
            return P.negate(base)
        if len(base) > 1 and math.comb(len(base) + node.value - 1, node.value) > _MOST_EXPANDED_TERMS // 4:
            base = self._grouped(base) if node.value > 1 else base
        return self._expanded([base] * node.value)

    def _term(self, factors: tuple[Node, ...]) -> Poly:
        """A product. Its numbers and free symbols, which are usually all of it, make one monomial directly."""
        times, atoms, others = 1, [], []
        for factor in factors:
            if factor.op == "int" and times == 1:
                times = factor.value
            elif factor.op == "name" and (id := self._terms.symbol(factor.value)) not in self._definitions:
                atoms.append(id)
            else:
                others.append(self.poly(factor))
        monomial = {tuple(sorted(atoms)): times} if times else P.ZERO
        return self._product([monomial, *others]) if others else monomial

    def _product(self, factors: list[Poly]) -> Poly:
        """A product that would expand hugely keeps its sums whole."""
        terms = math.prod(map(len, factors))
        if terms > _MOST_EXPANDED_TERMS and terms > max(map(len, factors)):
            factors = [self._grouped(factor) if len(factor) > 1 else factor for factor in factors]
        return self._expanded(factors)

    def _expanded(self, factors: list[Poly]) -> Poly:
        atoms: list[int] = []
        times = 1
        sums = []
        most_bits = self.limits.constant_digits * _BITS_PER_DIGIT + 1
        for factor in factors:
            if len(factor) == 1:
                ((monomial, coefficient),) = factor.items()
                atoms += monomial if len(monomial) < _HIGHEST_DEGREE else next(iter(self._grouped({monomial: 1})))
                times *= coefficient
                if times.bit_length() > most_bits:
                    raise OverflowError
            else:
                sums.append(factor)
        result = {tuple(sorted(atoms)): times}
        for factor in sums:
            result = P.multiply(result, factor)
            if result and max(map(abs, result.values())).bit_length() > most_bits:
                raise OverflowError
        return result

    def _grouped(self, poly: Poly) -> Poly:
        if P.value_of(poly) is not None:
            return poly
        times = P.signed_content(poly)
        return {(self._terms.compound(GROUP, (P.shrink(poly, times),)),): times}

    def _function(self, node: Node) -> Poly:
        op = node.op
        if op == "select":
            return self._max_select.select(self.formula(node.args[0]), *self._operands(node.args[1:]))
        args = self._operands(node.args)
        if op in ("max", "min"):
            return self._max_select.maximum(args) if op == "max" else self._max_select.minimum(args)
        if op == "abs":
            return self._max_select.maximum([args[0], P.negate(args[0])])
        if op == "broadcast":
            return self._max_select.broadcast(args, defined=True)
        numerator, divisor = args
        if op == "ceildiv":
            return P.negate(self._quotients.floor(P.negate(numerator), divisor, defined=True))
        divide = self._quotients.floor if op in ("//", "%") else self._quotients.truncated
        quotient = divide(numerator, divisor, defined=True)
        return quotient if op in ("//", "truncdiv") else P.subtract(numerator, self._product([quotient, divisor]))

    def _rebuilt(self, id: int) -> Poly:
        atom: Atom = self._terms.atoms[id]
        args = [self._consulted(self.refresh(arg)) for arg in atom.args]
        if atom.kind is FLOOR:
            return self._quotients.floor(args[0], args[1], defined=False)
        if atom.kind is TRUNC:
            return self._quotients.truncated(args[0], args[1], defined=False)
        if atom.kind is MAX:
            return self._max_select.maximum(args)
        if atom.kind is BROADCAST:
            return self._max_select.broadcast(args, defined=False)
        if atom.condition is None:
            return self._grouped(args[0])
        return self._max_select.select(self.refresh_condition(atom.condition), args[0], args[1])

    def _claim(self, node: Node) -> Formula:
        op, comparisons = node.op, self._comparisons
        if op in ("and", "or"):
            return join(op, map(self.formula, node.args))
        if op in ("not", "bool"):
            return negate(self.formula(node.args[0])) if node.args else bool(node.value)
        if op == "broadcastable":
            return self._broadcastable(self._operands(node.args))
        difference = self._consulted(P.subtract(self.poly(node.args[0]), self.poly(node.args[1])))
        if op in ("<", ">"):
            return comparisons.at_most(difference, -1) if op == "<" else comparisons.at_least(difference, 1)
        return comparisons.compare(op, difference)

    def _broadcastable(self, sizes: list[Poly]) -> Formula:
        if len(sizes) <= _MOST_PAIRED:
            return conjoin(itertools.starmap(self._comparisons.broadcastable, itertools.combinations(sizes, 2)))
        # The greatest size other than 1 is also the least; mirroring about 1 turns the least into the greatest.
        mirrored = [P.offset(P.negate(size), 2) for size in sizes]
        greatest, mirrored_least = (
            self._max_select.broadcast(operands, defined=False) for operands in (sizes, mirrored)
        )
        return self._comparisons.equal(P.add(greatest, mirrored_least), 2)
