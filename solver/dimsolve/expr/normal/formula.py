"""Claims in normal form: comparisons of a form with a constant, joined by `and` and `or`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import Form
from dimsolve.expr.normal.poly import Poly

GE, LE, EQ, NE = ">=", "<=", "==", "!="
AND, OR = "and", "or"
_MOST_MERGED = 6


class Literal(NamedTuple):
    """`form op bound`"""

    op: str
    form: Form
    bound: int

    @property
    def symbols(self) -> frozenset[int]:
        return self.form.symbols

    def literals(self) -> list[Literal]:
        return [self]

    def slack(self) -> Poly:
        """The polynomial that the literal says is `>= 0`, `== 0` or `!= 0`."""
        difference = P.offset(self.form.poly, -self.bound)
        return P.negate(difference) if self.op == LE else difference


class Junction(NamedTuple):
    """Two or more parts, none of which has the same `op`."""

    op: str
    parts: tuple[Literal | Junction, ...]

    @property
    def symbols(self) -> frozenset[int]:
        return frozenset().union(*[part.symbols for part in self.parts])

    def literals(self) -> list[Literal]:
        return [literal for part in self.parts for literal in part.literals()]


Condition = Literal | Junction
Formula = Condition | bool


def opposite(condition: Condition) -> Condition:
    if isinstance(condition, Junction):
        return Junction(OR if condition.op == AND else AND, _ordered([opposite(part) for part in condition.parts]))
    return _opposite(condition)


def _opposite(literal: Literal) -> Literal:
    op, form, bound = literal
    if op == GE:
        return Literal(LE, form, bound - 1)
    if op == LE:
        return Literal(GE, form, bound + 1)
    return Literal(NE if op == EQ else EQ, form, bound)


def negate(formula: Formula) -> Formula:
    return not formula if isinstance(formula, bool) else opposite(formula)


def conjoin(formulas: Iterable[Formula]) -> Formula:
    return join(AND, formulas)


def disjoin(formulas: Iterable[Formula]) -> Formula:
    return join(OR, formulas)


def join(op: str, formulas: Iterable[Formula]) -> Formula:
    deciding = op == OR
    parts: dict[Condition, None] = {}
    for formula in formulas:
        if isinstance(formula, bool):
            if formula == deciding:
                return deciding
        elif isinstance(formula, Junction) and formula.op == op:
            parts.update(dict.fromkeys(formula.parts))
        else:
            parts[formula] = None
    if len(parts) > 1 and _merge_literals(parts, op):
        return deciding
    return Junction(op, _ordered(parts)) if len(parts) > 1 else next(iter(parts), not deciding)


def _merge_literals(parts: dict[Condition, None], op: str) -> bool:
    """Drop each literal that another on its form makes needless. Says whether two of them decide the junction."""
    by_form: dict[Form, list[Literal]] = {}
    for part in parts:
        if isinstance(part, Literal):
            by_form.setdefault(part.form, []).append(part)
    for literals in by_form.values():
        for first, second in itertools.permutations(literals[:_MOST_MERGED], 2):
            if _implies(first, _opposite(second)) if op == AND else _implies(_opposite(first), second):
                return True
            if _implies(first, second):
                parts.pop(second if op == AND else first, None)
    return False


def _implies(first: Literal, second: Literal) -> bool:
    """For literals about the same form."""
    if second.op == EQ or first.op == NE:
        return first == second
    at_least, at_most = first.op != LE, first.op != GE
    if second.op == NE:
        return (at_least and first.bound > second.bound) or (at_most and first.bound < second.bound)
    return at_least and first.bound >= second.bound if second.op == GE else at_most and first.bound <= second.bound


def polys_in(conditions: Iterable[Condition]) -> list[Poly]:
    return [literal.form.poly for condition in conditions for literal in condition.literals()]


def symbols_in(conditions: Iterable[Condition]) -> list[int]:
    return sorted(frozenset[int]().union(*[condition.symbols for condition in conditions]))


def parts_of(formula: Condition, op: str) -> tuple[Condition, ...]:
    return formula.parts if isinstance(formula, Junction) and formula.op == op else (formula,)


def _ordered(parts: Iterable[Condition]) -> tuple[Condition, ...]:
    """In one order whatever way they were written, so that equal junctions compare equal."""
    return tuple(sorted(parts, key=_position))


def _position(part: Condition) -> tuple[int, tuple[Any, ...]]:
    if isinstance(part, Literal):
        return 0, (part.form.key, part.bound, part.op)
    return 1, tuple(map(_position, part.parts))
