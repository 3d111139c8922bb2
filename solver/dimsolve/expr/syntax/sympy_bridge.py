"""SymPy expressions in and out, without loss and without trusting SymPy's automatic evaluation.

SymPy rewrites some nested `Mod`s wrongly and takes milliseconds to build one `floor` or `Max`, so
the functions here are classes of our own that evaluate only when every argument is an integer.
"""

from __future__ import annotations

from typing import Any, ClassVar

import sympy
from sympy.logic.boolalg import Boolean

from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax.evaluate import Undefined, evaluate
from dimsolve.expr.syntax.parser import Parser
from dimsolve.expr.syntax.tree import COMPARISONS, Node, call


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
_INFIX = {"Add": " + ", "Mul": " * "}


def to_sympy(text: str) -> Any:
    """An expression in the notation, as SymPy. Symbols are integers with no other assumption."""
    return _converted(Parser().read(text))


def _converted(node: Node) -> Any:
    op, args = node.op, [_converted(arg) for arg in node.args]
    if not args:
        return sympy.Symbol(node.value, integer=True) if op == "name" else sympy.S(node.value)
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


def from_sympy(expr: Any) -> str:
    """Text that the parser reads to the same value. Functions go by their names, so PyTorch's are read too."""
    if expr.is_Symbol:
        if "`" in expr.name:
            raise InvalidInput(f"{expr.name!r} cannot name a symbol: it has a backtick in it")
        return f"`{expr.name}`"
    if expr.is_Rational or expr.is_Float:
        return f"({sympy.Rational(expr)})"
    if isinstance(expr, Boolean) and not expr.args:
        return "true" if expr else "false"
    if expr.is_Piecewise:
        return _from_piecewise(expr.args)
    args, name = [from_sympy(arg) for arg in expr.args], type(expr).__name__
    if expr.is_Relational:
        return f"({args[0]} {expr.rel_op} {args[1]})"
    if expr.is_Pow and expr.exp.is_Integer:
        return f"({args[0]} ** {expr.exp})" if expr.exp >= 0 else f"(1 / {args[0]} ** {-expr.exp})"
    if not args:
        raise InvalidInput(f"{expr} is not an integer expression", "type_mismatch")
    return f"({_INFIX[name].join(args)})" if name in _INFIX else f"{name}({', '.join(args)})"


def _from_piecewise(pieces: Any) -> str:
    if not pieces:
        return "(0 // 0)"  # SymPy's value where no condition holds is undefined too
    (value, condition), *others = pieces
    if condition is sympy.true:
        return from_sympy(value)
    return f"select({from_sympy(condition)}, {from_sympy(value)}, {_from_piecewise(others)})"
