"""Trees as SymPy expressions, without loss and without trusting SymPy's automatic evaluation.

SymPy rewrites some nested `Mod`s wrongly and takes milliseconds to build one `floor` or `Max`, so
the functions here are classes of our own that evaluate only when every argument is an integer.
"""

from __future__ import annotations

from typing import Any, ClassVar

import sympy

from dimsolve.expr.syntax.evaluate import Undefined, evaluate
from dimsolve.expr.syntax.parser import Parser
from dimsolve.expr.syntax.sympy_text import DUMMIES, from_sympy
from dimsolve.expr.syntax.tree import COMPARISONS, Node, bottom_up, call

__all__ = ["from_sympy", "to_sympy"]


class _Exact(sympy.Function):  # type: ignore[misc]
    op: ClassVar[str]
    is_integer = True

    @classmethod
    def eval(cls, *args: Any) -> Any:
        if not all(arg.is_Integer for arg in args):
            return None
        try:
            return sympy.Integer(evaluate(call(cls.op, *map(int, args)), {}))
        except Undefined:
            return sympy.nan


class FloorDiv(_Exact):
    op = "//"

    def _latex(self, printer: Any) -> str:
        return rf"\left\lfloor {printer._print(self.args[0] / self.args[1])} \right\rfloor"


class CeilDiv(_Exact):
    op = "ceildiv"

    def _latex(self, printer: Any) -> str:
        return rf"\left\lceil {printer._print(self.args[0] / self.args[1])} \right\rceil"


class FloorMod(_Exact):
    op = "%"


class TruncDiv(_Exact):
    op = "truncdiv"


class TruncMod(_Exact):
    op = "truncmod"


class Max(_Exact):
    op = "max"


class Min(_Exact):
    op = "min"


class Abs(_Exact):
    op = "abs"


class Broadcast(_Exact):
    op = "broadcast"


class Select(sympy.Function):  # type: ignore[misc]
    is_integer = True

    @classmethod
    def eval(cls, condition: Any, then: Any, otherwise: Any) -> Any:
        return then if condition is sympy.true else otherwise if condition is sympy.false else None


_FUNCTIONS = {function.op: function for function in _Exact.__subclasses__()}


def to_sympy(text: str) -> Any:
    """An expression in the notation, as SymPy. Symbols are integers with no other assumption."""
    root = Parser().read(text)
    done: dict[Node, Any] = {}
    for node in bottom_up(root):
        done[node] = _converted(node, [done[arg] for arg in node.args])
    return done[root]


def _converted(node: Node, args: list[Any]) -> Any:
    op = node.op
    if op == "name":
        return DUMMIES.get(node.value, sympy.Symbol(node.value, integer=True))
    if not args:
        return sympy.S(node.value)
    if op in _FUNCTIONS:
        return _FUNCTIONS[op](*args)
    if op in COMPARISONS:
        return sympy.Rel(*args, op)
    if op == "broadcastable":
        pairs = [(a, b) for index, a in enumerate(args) for b in args[:index]]
        return sympy.And(*[sympy.Eq(a, b) | sympy.Eq(a, 1) | sympy.Eq(b, 1) for a, b in pairs])
    if op in ("neg", "**"):
        return -args[0] if op == "neg" else args[0] ** node.value
    return {"+": sympy.Add, "*": sympy.Mul, "and": sympy.And, "or": sympy.Or, "not": sympy.Not, "select": Select}[op](
        *args
    )
