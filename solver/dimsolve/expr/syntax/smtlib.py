"""Trees as SMT-LIB 2.6 terms, operator by operator. Nothing is simplified, and definedness is left to the caller."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from dimsolve.expr.syntax.tree import Node, bottom_up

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
    "_ ! as let exists forall match par lambda NUMERAL DECIMAL STRING BINARY HEXADECIMAL true false not and or "  # noqa: SIM905
    "xor ite distinct implies iff equals equiv if if_then_else div mod rem abs divisible to_real to_int is_int div0 "
    "mod0 rem0 pi euler Int Real Bool assert push pop exit reset echo".split()
)
_WORTH_NAMING = 12  # leaves; a smaller part is written out each time it occurs


class SmtWriter:
    """Writes the terms of one script. Names with a backtick in them are its own, as no symbol can have one."""

    def __init__(self) -> None:
        self.symbols: dict[str, str] = {}
        self._used: set[str] = set()

    def symbol(self, name: str) -> str:
        """A symbol keeps its name unless SMT-LIB cannot spell it, or means something else by it."""
        if name not in self.symbols:
            is_word = name[0].isalpha() or (name[0] in "_0123456789" and len(name) > 1)
            if not is_word or name in _RESERVED or not name.isprintable() or "|" in name or "\\" in name:
                self.symbols[name] = f"|`{len(self.symbols)}`|"
            else:
                self.symbols[name] = name if name.isascii() and name.isidentifier() else f"|{name}|"
        return self.symbols[name]

    def definitions(self) -> list[str]:
        """Of the functions that the terms so far call."""
        used = (_FUNCTIONS[op] for op in _FUNCTIONS if op in self._used)
        return [f"(define-fun {name} ((a Int) (b Int)) {body})" for name, body in used]

    def term(self, root: Node) -> str:
        parts = bottom_up(root)
        uses = Counter(arg for part in parts for arg in part.args)
        texts: dict[Node, str] = {}
        lets: list[str] = []
        for part in parts:
            texts[part] = self._applied(part, [texts[arg] for arg in part.args])
            if uses[part] > 1 and part.size >= _WORTH_NAMING:
                lets.append(f"(let ((|`part{len(lets)}`| {texts[part]})) ")
                texts[part] = f"|`part{len(lets) - 1}`|"
        return "".join(lets) + texts[root] + ")" * len(lets)

    def _applied(self, node: Node, operands: list[str]) -> str:
        op = node.op
        if op == "name":
            return self.symbol(node.value)
        if op == "bool":
            return "true" if node.value else "false"
        if op == "int":
            return str(node.value) if node.value >= 0 else f"(- {-node.value})"
        if op == "**":
            return _power(operands[0], node.value)
        if op == "*" and len(operands) == 1:
            return operands[0]
        if op == "broadcastable" and len(operands) > 2:
            return self._all_broadcast(operands)
        if op in ("//", "%") and node.args[1].op == "int" and node.args[1].value > 0:
            return f"({'div' if op == '//' else 'mod'} {' '.join(operands)})"
        return self._folded(op, operands) if op in _FUNCTIONS else f"({_OPERATORS.get(op, op)} {' '.join(operands)})"

    def _folded(self, op: str, operands: Sequence[str]) -> str:
        if len(operands) == 1:
            return operands[0]
        self._used.add(op)
        middle = len(operands) // 2
        return f"({_FUNCTIONS[op][0]} {self._folded(op, operands[:middle])} {self._folded(op, operands[middle:])})"

    def _all_broadcast(self, sizes: Sequence[str]) -> str:
        names = [f"|`size{index}`|" for index in range(len(sizes))]
        bound = " ".join(f"({name} {size})" for name, size in zip(names, sizes, strict=True))
        each = " ".join(self._folded("broadcastable", [name, "|`all`|"]) for name in names)
        return f"(let ({bound}) (let ((|`all`| {self._folded('broadcast', names)})) (and {each})))"


def _power(base: str, exponent: int) -> str:
    if exponent < 2:
        return base if exponent else "1"
    if not base.startswith("("):
        return f"(* {' '.join([base] * exponent)})"
    return f"(let ((|`base`| {base})) {_power('|`base`|', exponent)})"
