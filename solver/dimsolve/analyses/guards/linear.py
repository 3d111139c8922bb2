"""Equations that are linear in the symbols still unknown. Their coefficients are expressions in the known ones."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TypeAlias

from dimsolve.expr.syntax import Node, call, integer, product, total

Sum: TypeAlias = Mapping[tuple[Node, ...], int]  # known factors -> their multiple; () is the constant
Linear: TypeAlias = Mapping[str | None, Sum]  # unknown -> its coefficient; None is the rest. The whole is zero


def linear_equation(equation: Node, known: Container[str]) -> Linear | None:
    lhs, rhs = (_linear(side, known) for side in equation.args)
    return None if lhs is None or rhs is None else _combined([(1, lhs), (-1, rhs)])


def unknowns(form: Linear) -> list[str]:
    return [name for name in form if name is not None]


def isolated(form: Linear, name: str) -> tuple[Node, Node]:
    """(coefficient, target) such that `coefficient * name == target`, for a form with that one unknown."""
    sign = -1 if all(multiple < 0 for multiple in form[name].values()) else 1
    return _node(form[name], sign), _node(form.get(None, {}), -sign)


def eliminated(forms: Sequence[Linear]) -> Iterator[Linear]:
    """The equations in one unknown that Gaussian elimination gets from those with integer coefficients."""
    rows = [form for form in forms if all(set(form[name]) == {()} for name in unknowns(form))]
    while rows:
        pivot = rows.pop(0)
        for name in unknowns(pivot)[:1]:
            rows = [
                _combined([(pivot[name][()], row), (-row[name][()], pivot)]) if name in row else row for row in rows
            ]
        if solved := [row for row in rows if len(unknowns(row)) == 1]:
            yield from solved
            return


def _linear(node: Node, known: Container[str]) -> Linear | None:
    if node.op == "int":
        return {None: {(): node.value}}
    if node.op == "name" and node.value not in known:
        return {node.value: {(): 1}}
    if node.op in ("+", "neg"):
        parts = [part for arg in node.args if (part := _linear(arg, known)) is not None]
        sign = -1 if node.op == "neg" else 1
        return _combined([(sign, part) for part in parts]) if len(parts) == len(node.args) else None
    open_args = [arg for arg in node.args if not all(name in known for name in arg.names)]
    if not open_args:
        return {None: {(node,): 1}}
    form = _linear(open_args[0], known) if node.op == "*" and len(open_args) == 1 else None
    for factor in node.args:
        if form is not None and factor is not open_args[0]:
            form = _times(form, factor)
    return form


def _times(form: Linear, factor: Node) -> Linear:
    if factor.op == "int":
        return _combined([(factor.value, form)])
    return {name: {(*factors, factor): k for factors, k in terms.items()} for name, terms in form.items()}


def _combined(parts: Sequence[tuple[int, Linear]]) -> Linear:
    sums: dict[str | None, dict[tuple[Node, ...], int]] = {}
    for scale, form in parts:
        for name, terms in form.items():
            into = sums.setdefault(name, {})
            for factors, multiple in terms.items():
                into[factors] = into.get(factors, 0) + scale * multiple
    nonzero = {name: {factors: k for factors, k in terms.items() if k} for name, terms in sums.items()}
    return {name: terms for name, terms in nonzero.items() if terms}


def _node(terms: Sum, sign: int) -> Node:
    def term(factors: tuple[Node, ...], multiple: int) -> Node:
        if not factors:
            return integer(multiple)
        size = product(factors if abs(multiple) == 1 else (integer(abs(multiple)), *factors))
        return size if multiple > 0 else call("neg", size)

    ordered = sorted(terms.items(), key=lambda item: (not item[0], sign * item[1] < 0))
    return total(term(factors, sign * multiple) for factors, multiple in ordered)
