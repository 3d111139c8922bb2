"""A context as an SMT-LIB 2.6 script whose models are the context's."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence

from dimsolve.decide.inquiry import holding
from dimsolve.expr.syntax import Node, call, symbol, within
from dimsolve.tensors.algebra import show_dims
from dimsolve.tensors.table import TensorTable

# SMT-LIB's own `div` and `mod` are Euclidean, which is floor only for a positive divisor.
_FUNCTIONS = {
    "//": ("floordiv", "Int (ite (> b 0) (div a b) (div (- a) (- b)))"),
    "%": ("floormod", "Int (ite (> b 0) (mod a b) (- (mod (- a) (- b))))"),
    "ceildiv": ("ceildiv", "Int (ite (> b 0) (- (div (- a) b)) (- (div a (- b))))"),
    "truncdiv": ("truncdiv", "Int (ite (>= a 0) (div a b) (- (div (- a) b)))"),
    "truncmod": ("truncmod", "Int (ite (>= a 0) (mod a b) (- (mod (- a) b)))"),
    "min": ("min2", "Int (ite (< a b) a b)"),
    "max": ("max2", "Int (ite (> a b) a b)"),
    "broadcast": ("broadcast", "Int (ite (= a 1) b a)"),
    "broadcastable": ("broadcastable", "Bool (or (= a b) (= a 1) (= b 1))"),
}
_OPERATORS = {"==": "=", "!=": "distinct", "neg": "-", "select": "ite"}
# Quoting does not free these: |div| is the same symbol as div.
_RESERVED = frozenset(name for name, _ in _FUNCTIONS.values()).union(
    [
        "_",
        "!",
        "as",
        "let",
        "exists",
        "forall",
        "match",
        "par",
        "lambda",
        "NUMERAL",
        "DECIMAL",
        "STRING",
        "BINARY",
        "HEXADECIMAL",
        "true",
        "false",
        "not",
        "and",
        "or",
        "xor",
        "ite",
        "distinct",
        "implies",
        "iff",
        "equals",
        "equiv",
        "if",
        "if_then_else",
        "div",
        "mod",
        "rem",
        "abs",
        "divisible",
        "to_real",
        "to_int",
        "is_int",
        "div0",
        "mod0",
        "rem0",
        "pi",
        "euler",
        "Int",
        "Real",
        "Bool",
        "assert",
        "push",
        "pop",
        "exit",
        "reset",
        "echo",
    ]
)


def to_smtlib(table: TensorTable) -> str:
    store = table.solver.store
    writer = _Writer(store.names)
    body = []
    for name in store.names:
        body.append(f"(declare-const {writer.symbols[name]} Int){_renaming(name, writer.symbols[name])}")
        limits = within(symbol(name), *store.declared_range(name))
        if limits.args:
            body.append(f"(assert {writer.term(limits)})")
    for entry in store.entries:
        body.append(f"(assert {writer.term(holding(entry.claim))}){_comment(entry.label)}")
    body += [_comment(f"tensor {name}: {show_dims(tensor.dims)}").lstrip() for name, tensor in table.tensors.items()]
    return "\n".join(["(set-logic QF_NIA)", *writer.definitions(), *body, "(check-sat)", ""])


def _comment(text: str | None) -> str:
    return "" if text is None else f" ; {json.dumps(text)}"


def _renaming(name: str, spelt: str) -> str:
    return _comment(None if spelt.strip("|") == name else name)


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Each symbol keeps its name unless SMT-LIB cannot spell it, or means something else by it."""
    spelt = dict.fromkeys(names, "")
    for index, name in enumerate(spelt):
        is_word = name[0].isalpha() or (name[0] in "_0123456789" and len(name) > 1)
        if not is_word or name in _RESERVED or not name.isprintable() or "|" in name or "\\" in name:
            spelt[name] = f"|`{index}`|"  # no symbol has a backtick in its name
        else:
            spelt[name] = name if name.isascii() and name.isidentifier() else f"|{name}|"
    return spelt


class _Writer:
    def __init__(self, names: Iterable[str]) -> None:
        self.symbols = _spellings(names)
        self.used: set[str] = set()

    def definitions(self) -> Iterator[str]:
        for op, (name, body) in _FUNCTIONS.items():
            if op in self.used:
                yield f"(define-fun {name} ((a Int) (b Int)) {body})"

    def term(self, node: Node) -> str:
        if node.op == "name":
            return self.symbols[node.value]
        if node.op == "bool":
            return "true" if node.value else "false"
        if node.op == "int":
            return str(node.value) if node.value >= 0 else f"(- {-node.value})"
        if node.op == "broadcastable" and len(node.args) > 2:
            return self._all_broadcast(node.args)
        operands = [self.term(arg) for arg in node.args]
        if node.op == "**":
            return _power(operands[0], node.value)
        if node.op in ("//", "%") and node.args[1].op == "int" and node.args[1].value > 0:
            return f"({'div' if node.op == '//' else 'mod'} {' '.join(operands)})"
        if node.op in _FUNCTIONS:
            return self._folded(node.op, operands)
        return f"({_OPERATORS.get(node.op, node.op)} {' '.join(operands)})"

    def _folded(self, op: str, operands: Sequence[str]) -> str:
        if len(operands) == 1:
            return operands[0]
        self.used.add(op)
        middle = len(operands) // 2
        return f"({_FUNCTIONS[op][0]} {self._folded(op, operands[:middle])} {self._folded(op, operands[middle:])})"

    def _all_broadcast(self, sizes: Sequence[Node]) -> str:
        each = " ".join(self._folded("broadcastable", [self.term(size), "|`all`|"]) for size in sizes)
        return f"(let ((|`all`| {self.term(call('broadcast', *sizes))})) (and {each}))"


def _power(base: str, exponent: int) -> str:
    if exponent < 2:
        return base if exponent else "1"
    if not base.startswith("("):
        return f"(* {' '.join([base] * exponent)})"
    return f"(let ((|`base`| {base})) {_power('|`base`|', exponent)})"
