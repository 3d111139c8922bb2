"""Formulas as the report's script reads them, so that the browser needs no parser and no `eval`."""

from __future__ import annotations

from dimsolve.expr.syntax import Node
from dimsolve.expr.syntax.parser import Parser
from dimsolve.limits import REPLAY_LIMITS

Row = tuple[str | int | bool, ...]


class Trees:
    """One table of all the syntax trees, in which equal subtrees are one row and a formula is a row's index.

    A row is an op and the rows of its operands. A leaf has its value instead, and an integer is
    written as text, since JavaScript would round it.
    """

    def __init__(self) -> None:
        self._parser = Parser(REPLAY_LIMITS)  # the formulas are our own, and a cost can be long
        self._rows: dict[Row, int] = {}
        self._of_node: dict[Node, int] = {}
        self._of_text: dict[str, int] = {}

    @property
    def rows(self) -> list[Row]:
        return list(self._rows)

    def parse(self, text: str) -> Node:
        return self._parser.read(text)

    def add(self, formula: str | int | None) -> int | None:
        """The row of an expression or a claim. None, which is an unknown figure, stays None."""
        if formula is None:
            return None
        text = str(formula)
        if text not in self._of_text:
            self._of_text[text] = self.add_tree(self.parse(text))
        return self._of_text[text]

    def add_tree(self, node: Node) -> int:
        if node not in self._of_node:
            self._of_node[node] = self._index(self._row(node))
        return self._of_node[node]

    def _row(self, node: Node) -> Row:
        if not node.args:
            return node.op, str(node.value) if node.op == "int" else node.value
        exponent = [self._index(("int", str(node.value)))] if node.op == "**" else []
        return node.op, *map(self.add_tree, node.args), *exponent

    def _index(self, row: Row) -> int:
        return self._rows.setdefault(row, len(self._rows))
