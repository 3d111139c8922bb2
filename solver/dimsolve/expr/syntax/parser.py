"""Turns what a caller passes (text, a tree, an integer, a SymPy expression) into a syntax tree, once."""

from __future__ import annotations

import operator
from typing import Any

from dimsolve.arguments import checked_literal
from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax.grammar import Reading, Shared
from dimsolve.expr.syntax.magnitude import check_growth
from dimsolve.expr.syntax.tree import FALSE, TRUE, Node
from dimsolve.limits import DEFAULT_LIMITS, Limits

_REMEMBERED = 20_000
_GROWERS = ("**", "^", ".", "<<", "pow", "shift", "round")


class Parser:
    """Reads within `limits`, and remembers the texts it has read lately."""

    def __init__(self, limits: Limits = DEFAULT_LIMITS) -> None:
        self.limits = limits
        self._expressions: dict[str, Node] = {}
        self.claims: dict[str, Node] = {}
        self._shared: Shared = {}

    def expression(self, source: object) -> Node:
        """An integer expression."""
        if type(source) is Node:
            return _checked_expression(source)
        text = source if type(source) is str else self._text_of(source)
        node = self._expressions.get(text)
        if node is None:
            node = self._expressions[text] = _checked_expression(self.read(text))
        return node

    def claim(self, source: object) -> Node:
        """Something that is true or false."""
        if type(source) is Node:
            return _checked_claim(source)
        if isinstance(source, bool):
            return TRUE if source else FALSE
        text = source if type(source) is str else self._text_of(source)
        node = self.claims.get(text)
        if node is None:
            node = self.claims[text] = _checked_claim(self.read(text))
        return node

    def join(self, op: str, left: Node, right: Node) -> Node:
        return Node(op, (left, right))

    def read(self, text: str) -> Node:
        """An expression or a claim, whichever the text is."""
        most = self.limits.expression_bytes
        if len(text) * 4 > most and len(text.encode(errors="replace")) > most:
            raise InvalidInput(f"an expression is longer than {most} bytes", "expression_too_long")
        self._forget_if_full()
        node = Reading(text, self.limits, self._shared).tree()
        if node.size > most:
            raise InvalidInput(f"an expression expands to more than {most} terms", "expression_too_long")
        if len(text) > self.limits.constant_digits or any(map(text.lower().__contains__, _GROWERS)):
            check_growth(node, self.limits)
        return node

    def _forget_if_full(self) -> None:
        tables: tuple[dict[Any, Node], ...] = self._expressions, self.claims, self._shared
        if sum(map(len, tables)) > _REMEMBERED:
            for table in tables:
                table.clear()

    def _text_of(self, source: Any) -> str:
        if isinstance(source, str):
            return str(source)
        if hasattr(source, "free_symbols"):
            from dimsolve.expr.syntax.sympy_bridge import from_sympy  # SymPy is loaded: the caller has just used it

            return from_sympy(source)
        if isinstance(source, bool) or not hasattr(source, "__index__"):
            raise InvalidInput(f"expected text, an integer or a SymPy expression, not {source!r}", "type_mismatch")
        return str(checked_literal(operator.index(source), self.limits))


def _checked_expression(node: Node) -> Node:
    if node.is_claim:
        raise InvalidInput("expected an integer expression, but this is a claim", "type_mismatch", 1)
    return node


def _checked_claim(node: Node) -> Node:
    if not node.is_claim:
        raise InvalidInput("expected a claim such as 'n == 8', but this is an integer", "type_mismatch", 1)
    return node
