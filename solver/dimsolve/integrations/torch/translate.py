"""PyTorch's SymPy expressions in dimsolve's notation.

Only operations whose meaning in PyTorch is known are listed. The general SymPy bridge is not used, because it takes
a symbol's assumptions as facts, and PyTorch calls a size positive without checking that it is.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sympy
from torch.utils._sympy import functions

from dimsolve.expr.syntax import Node, any_of, call, integer, negation, product, symbol, total
from dimsolve.integrations.torch import floats
from dimsolve.integrations.torch.floats import Untranslatable

_OPS = {
    functions.FloorDiv: "//",
    functions.CleanDiv: "//",  # its promise of no remainder comes from a guard, so it is not taken on trust
    functions.Mod: "%",
    functions.PythonMod: "%",
    functions.Max: "max",
    functions.Min: "min",
    functions.Where: "select",
    sympy.Mod: "%",
    sympy.Max: "max",
    sympy.Min: "min",
    sympy.Abs: "abs",
    sympy.Eq: "==",
    sympy.Ne: "!=",
    sympy.Lt: "<",
    sympy.Le: "<=",
    sympy.Gt: ">",
    sympy.Ge: ">=",
    sympy.And: "and",
    sympy.Or: "or",
    sympy.Not: "not",
}


class Translation(NamedTuple):
    tree: Node
    symbols: frozenset[sympy.Symbol]
    exact_if: tuple[Node, ...]  # the limits within which its floats give what the tree does

    def where_exact(self) -> Node:
        """What is known of the sizes, given that this claim was checked in floating point."""
        return any_of([*map(negation, self.exact_if), self.tree])


@functools.lru_cache(maxsize=1 << 14)
def translate(expr: Any) -> Translation | None:
    """The expression under PyTorch's own symbol names, or None if any part of it has no integer meaning."""
    return claim_about([expr], lambda trees: trees[0])


def claim_about(exprs: Sequence[Any], build: Callable[[list[Node]], Node]) -> Translation | None:
    """What `build` makes of the expressions' trees."""
    reader = _Reader()
    try:
        tree = build([reader.tree(expr) for expr in exprs])
    except Untranslatable:
        return None
    symbols = frozenset().union(*(expr.free_symbols for expr in exprs))
    # SymPy tells symbols apart by their assumptions too, and dimsolve by name alone.
    return Translation(tree, symbols, tuple(reader.limits)) if len(symbols) == len(tree.names) else None


class _Reader(floats.FloatReader):
    def tree(self, expr: Any) -> Node:
        kind = type(expr)
        if kind is sympy.Symbol and expr.is_integer:
            return symbol(expr.name)
        if isinstance(expr, sympy.Integer):
            return integer(int(expr))
        if kind is sympy.Add:
            return total(map(self.tree, sorted(expr.args, key=lambda term: (_is_negated(term), term.is_Integer))))
        if kind is sympy.Mul:
            if expr.args[0] is sympy.S.NegativeOne:
                return call("neg", product(map(self.tree, expr.args[1:])))
            return product(map(self.tree, expr.args))
        if (
            kind in (sympy.Pow, functions.PowByNatural)
            and isinstance(expr.args[1], sympy.Integer)
            and expr.args[1] >= 0
        ):
            return Node("**", (self.tree(expr.args[0]),), int(expr.args[1]))
        if kind is sympy.Piecewise and len(expr.args) == 2 and expr.args[1].cond is sympy.true:
            (then, condition), (otherwise, _) = expr.args
            return call("select", self.tree(condition), self.tree(then), self.tree(otherwise))
        if kind in floats.ROUNDINGS:
            return self.rounded(kind, expr.args[0])
        if expr.is_Relational and kind in _OPS and any(map(floats.is_float, expr.args)):
            return call(_OPS[kind], *self.comparable(*expr.args))
        if kind in _OPS:
            return call(_OPS[kind], *map(self.tree, expr.args))
        raise Untranslatable


def _is_negated(term: Any) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)
