"""Expressions and claims as they were written: the tree, and its ways in and out. Other layers import from here."""

from dimsolve.expr.syntax.definedness import conditions, defined, holding
from dimsolve.expr.syntax.evaluate import Undefined, evaluate, holds, truncdiv
from dimsolve.expr.syntax.magnitude import outgrown
from dimsolve.expr.syntax.parser import Parser
from dimsolve.expr.syntax.printer import LEAST_TOO_LONG, show, show_name
from dimsolve.expr.syntax.smtlib import SmtWriter
from dimsolve.expr.syntax.sympy_text import assumptions, from_sympy
from dimsolve.expr.syntax.tree import (
    CLAIM_OPS,
    COMPARISONS,
    DIVISIONS,
    FALSE,
    TRUE,
    Node,
    all_of,
    any_of,
    bottom_up,
    call,
    conjuncts,
    equated,
    integer,
    interned,
    negation,
    product,
    substitute,
    symbol,
    total,
    walk,
    within,
)

__all__ = [
    "CLAIM_OPS",
    "COMPARISONS",
    "DIVISIONS",
    "FALSE",
    "LEAST_TOO_LONG",
    "TRUE",
    "Node",
    "Parser",
    "SmtWriter",
    "Undefined",
    "all_of",
    "any_of",
    "assumptions",
    "bottom_up",
    "call",
    "conditions",
    "conjuncts",
    "defined",
    "equated",
    "evaluate",
    "from_sympy",
    "holding",
    "holds",
    "integer",
    "interned",
    "negation",
    "outgrown",
    "product",
    "show",
    "show_name",
    "substitute",
    "symbol",
    "total",
    "truncdiv",
    "walk",
    "within",
]
