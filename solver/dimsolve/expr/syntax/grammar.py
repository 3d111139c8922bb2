"""One pass over one text, by precedence climbing."""

from __future__ import annotations

import functools
import re
import sys
import unicodedata
from decimal import Decimal
from typing import Any, NoReturn, cast

from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax import rationals
from dimsolve.expr.syntax.rationals import Number, Ratio
from dimsolve.expr.syntax.spellings import INFIX_DIVISIONS, SHIFTS, Function, Unsupported, function_named, literal_value
from dimsolve.expr.syntax.tokens import END, closing_parentheses, column_of, tokenize
from dimsolve.expr.syntax.tree import CLAIM_OPS, COMPARISONS, FALSE, TRUE, Node, all_of, integer
from dimsolve.limits import Limits

_IF, _OR, _AND, _NOT, _COMPARE, _SHIFT, _SUM, _PRODUCT, _SIGN, _POWER = range(1, 11)
_BINDING = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(COMPARISONS, _COMPARE),
    **dict.fromkeys(SHIFTS, _SHIFT),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "//", "%", *INFIX_DIVISIONS), _PRODUCT),
    "**": _POWER,
}
_TRUTHS = {"true": TRUE, "True": TRUE, "TRUE": TRUE, "false": FALSE, "False": FALSE, "FALSE": FALSE}
_NUMBER = re.compile(r"[0-9]+(?:_[0-9]+)*|(?P<decimal>[0-9]*\.?[0-9]*(?:[eE][+-]?[0-9]{1,3})?)")
_LEVELS_PER_NESTING = 5  # one pair of parentheses can hold a comparison of a sum of a negated product of a power
_FRAMES_PER_LEVEL = 12
_SHALLOW = 24
_AMBIGUOUS_DIVISION = (
    "'/' and decimals are read only inside floor(...) or ceiling(...), because tools disagree on their rounding: "
    "write a // b (down), ceildiv(a, b) (up) or truncdiv(a, b) (toward zero)"
)

Shared = dict[str | tuple[str, ...], Node]


class Reading:
    """`shared` holds the leaves and parenthesised groups read so far, so a repeated one is read once."""

    def __init__(self, text: str, limits: Limits, shared: Shared) -> None:
        self._text = text
        self._limits = limits
        self._shared = shared
        self._tokens = tokenize(text)
        self._at = 0
        self._depth = 0
        self._closing: dict[int, int] = {}
        if "(" in text:
            closing = closing_parentheses(self._tokens, limits.nesting)
            self._closing = self._too_deep(closing) if isinstance(closing, int) else closing

    def tree(self) -> Node:
        node = self._whole(self._expression(_IF))
        if self._tokens[self._at] != END:
            self._unexpected("an operator")
        if node.height > _SHALLOW:
            self._allow_height(node.height)
        return node

    def _expression(self, weakest: int) -> Number:
        start = self._at
        left = self._shared.get(self._tokens[start])
        if left is None or self._tokens[start + 1] == "(":
            return self._continued(self._operand(), weakest, start)
        self._at = start + 1
        return left if _BINDING.get(self._tokens[start + 1], 0) < weakest else self._continued(left, weakest, start)

    def _continued(self, left: Number, weakest: int, start: int) -> Number:
        """`left`, which began at token `start`, with every operator after it that binds tightly enough."""
        while (binding := _BINDING.get(self._tokens[self._at], 0)) >= weakest:
            if binding == _PRODUCT:
                left = self._product(self._number(left, start))
            elif binding == _SUM:
                left = self._sum(self._number(left, start))
            elif binding == _COMPARE:
                left = self._comparison(self._integer(left, start))
            elif binding == _POWER:
                left = self._power(self._number(left, start))
            elif binding == _SHIFT:
                left = self._shift(left, start)
            elif binding == _IF:
                left = self._conditional(self._integer(left, start))
            else:
                left = self._connective(self._claim(left, start), binding)
        return left

    def _next_number(self, weakest: int) -> Number:
        """The operand after the current token."""
        self._at = start = self._at + 1
        return self._number(self._expression(weakest), start)

    def _next_leaf(self) -> Node | None:
        """A shortcut: the factor after the current token, if it is a name or number that was read before."""
        leaf = self._shared.get(self._tokens[self._at + 1])
        if leaf is None or leaf.op == "bool" or self._tokens[self._at + 2] in ("(", "**"):
            return None
        self._at += 2
        return leaf

    def _next_claim(self, weakest: int) -> Node:
        self._at = start = self._at + 1
        return self._claim(self._expression(weakest), start)

    def _sum(self, first: Number) -> Number:
        terms = [first]
        while (sign := self._tokens[self._at]) in ("+", "-"):
            term = self._next_number(_PRODUCT)
            terms.append(term if sign == "+" else _negated(term))
        return _combined("+", terms)

    def _product(self, first: Number) -> Number:
        factors = [first]
        while _BINDING.get(sign := self._tokens[self._at]) == _PRODUCT:
            at = self._at
            right = self._next_leaf() or self._next_number(_SIGN)
            if sign == "*":
                factors.append(right)
            elif sign == "/":
                factors = [rationals.divide(_combined("*", factors), right, at)]
            else:
                operands = self._whole(_combined("*", factors)), self._whole(right)
                factors = [Node(INFIX_DIVISIONS.get(sign, sign), operands)]
        return _combined("*", factors)

    def _power(self, base: Number) -> Number:
        at = self._at
        self._descend()
        exponent = self._next_number(_SIGN)
        self._depth -= 1
        count = literal_value(exponent)
        if count is None:
            self._fail("an exponent must be a literal integer", at + 1, "bad_exponent")
        if abs(count) > self._limits.exponent:
            self._fail(f"an exponent is at most {self._limits.exponent}", at + 1, "exponent_too_large")
        power = rationals.power(base, abs(count)) if isinstance(base, Ratio) else Node("**", (base,), abs(count))
        return power if count >= 0 else rationals.divide(integer(1), power, at + 1)

    def _shift(self, value: Number, start: int) -> Number:
        at, sign = self._at, self._tokens[self._at]
        return self._applied(sign, SHIFTS[sign], [(value, start), (self._next_number(_SUM), at + 1)], at)

    def _comparison(self, left: Node) -> Node:
        links = []
        while (sign := self._tokens[self._at]) in COMPARISONS:
            right = self._whole(self._next_number(_SHIFT))
            links.append(Node(sign, (left, right)))
            left = right
        return all_of(links)

    def _connective(self, first: Node, binding: int) -> Node:
        word, claims = self._tokens[self._at], [first]
        while self._tokens[self._at] == word:
            claims.append(self._next_claim(binding + 1))
        return Node(word, tuple(claims))

    def _conditional(self, then: Node) -> Node:
        condition = self._next_claim(_OR)
        if self._tokens[self._at] != "else":
            self._unexpected("'else'")
        self._descend()
        otherwise = self._whole(self._next_number(_IF))
        self._depth -= 1
        return Node("select", (condition, then, otherwise))

    def _operand(self) -> Number:
        token = self._tokens[self._at]
        if token == "(":
            return self._group()
        if token in ("-", "+", "not"):
            return self._prefixed(token)
        if token != END and token[0] in "0123456789." and token != ".":
            return self._literal(token)
        if len(token) > 2 and token[0] == "`":
            return self._leaf(token, Node("name", (), unicodedata.normalize("NFC", token[1:-1])))
        is_word = token != "." and token.replace(".", "_").isidentifier()
        if is_word and self._tokens[self._at + 1] == "(":
            return self._call(token)
        if not is_word or token in ("and", "or"):
            self._unexpected("a number, a name or '('")
        return self._leaf(token, _TRUTHS.get(token) or Node("name", (), unicodedata.normalize("NFC", token)))

    def _leaf(self, token: str, node: Node) -> Node:
        self._at += 1
        return self._shared.setdefault(token, node)

    def _literal(self, token: str) -> Number:
        match = _NUMBER.fullmatch(token)
        if match is None:
            self._fail(f"'{token[:40]}' is not a number", self._at)
        if len(token) - token.count("_") > self._limits.literal_digits:
            self._fail(f"a literal has more than {self._limits.literal_digits} digits", self._at, "literal_too_large")
        if not match["decimal"]:
            return self._leaf(token, integer(int(token)))
        numerator, denominator = Decimal(token).as_integer_ratio()
        self._at += 1
        return Ratio(integer(numerator), integer(denominator), self._at - 1)

    def _prefixed(self, token: str) -> Number:
        self._descend()
        operand = Node("not", (self._next_claim(_NOT),)) if token == "not" else self._next_number(_SIGN)
        self._depth -= 1
        return _negated(operand) if token == "-" else operand

    def _group(self) -> Number:
        opening = self._at
        closing = self._closing.get(opening)
        if closing is None:
            self._fail("this '(' is never closed", opening)
        key = tuple(self._tokens[opening:closing])
        inside: Number | None = self._shared.get(key)
        if inside is None:
            self._descend()
            self._at += 1
            inside = self._expression(_IF)
            self._depth -= 1
            if self._at != closing:
                self._unexpected("an operator or ')'")
            if isinstance(inside, Node):
                self._shared[key] = inside
        self._at = closing + 1
        return inside

    def _call(self, name: str) -> Number:
        start = self._at
        function = function_named(name)
        if function is None:
            self._fail(f"there is no function '{name[:40]}'; for a product, write the '*'", start, "unknown_function")
        closing = self._closing.get(start + 1)
        if closing is None:
            self._fail("this '(' is never closed", start + 1)
        key = tuple(self._tokens[start:closing])
        value: Number | None = self._shared.get(key)
        if value is None:
            value = self._applied(name, function, self._arguments(closing, function.takes), start)
            if isinstance(value, Node):
                self._shared[key] = value
        self._at = closing + 1
        return value

    def _arguments(self, closing: int, takes: str) -> list[tuple[Any, int]]:
        """Each argument, with the token it starts at."""
        arguments: list[tuple[Any, int]] = []
        self._descend()
        self._at += 2
        while self._at != closing:
            start = self._at
            if takes == "p+":
                arguments.append((self._pair(), start))
            else:
                arguments.append(
                    (self._quoted() if takes[0] == "s" and not arguments else self._expression(_IF), start)
                )
            if self._tokens[self._at] == ",":
                self._at += 1
            elif self._at != closing:
                self._unexpected("an operator, ',' or ')'")
        self._depth -= 1
        return arguments

    def _pair(self) -> tuple[Number, Node]:
        """`(value, condition)`, as in SymPy's `Piecewise`."""
        self._expect("(")
        value = self._next_number(_IF)
        self._expect(",")
        condition = self._next_claim(_IF)
        self._expect(")")
        self._at += 1
        return value, condition

    def _quoted(self) -> str:
        """`"int64"`, as in TVM's `Cast`."""
        quote = self._tokens[self._at]
        if quote not in ('"', "'") or self._tokens[self._at + 2] != quote:
            self._unexpected("a type's name in quotes")
        self._at += 3
        return self._tokens[self._at - 2]

    def _expect(self, token: str) -> None:
        if self._tokens[self._at] != token:
            self._unexpected(f"'{token}'")

    def _applied(self, name: str, function: Function, arguments: list[tuple[Any, int]], start: int) -> Number:
        kinds = function.takes.removesuffix("+")
        repeats = kinds != function.takes
        if len(arguments) < len(kinds) or (len(arguments) > len(kinds) and not repeats):
            wanted = f"{'at least ' if repeats else ''}{len(kinds)} argument{'s' if len(kinds) > 1 else ''}"
            self._fail(f"{name} takes {wanted}, not {len(arguments)}", start, "bad_arity")
        checks = {"i": self._integer, "c": self._claim, "r": self._number}
        kinds = kinds.ljust(len(arguments), kinds[-1])
        values = [checks[k](*given) if k in checks else given[0] for k, given in zip(kinds, arguments, strict=True)]
        try:
            built: Number = function.build(*values, token=start) if "r" in kinds else function.build(*values)
        except Unsupported as why:
            self._fail(f"{name} cannot be read here: {why}", start, "unsupported_function")
        return built

    def _whole(self, value: Number) -> Node:
        if isinstance(value, Ratio):
            self._fail(_AMBIGUOUS_DIVISION, value.token, "ambiguous_division")
        return value

    def _number(self, value: Number, start: int) -> Number:
        if isinstance(value, Node) and value.op in CLAIM_OPS:
            self._fail("a claim stands where an integer is needed; try select(claim, 1, 0)", start, "type_mismatch")
        return value

    def _integer(self, value: Number, start: int) -> Node:
        return self._whole(self._number(value, start))

    def _claim(self, value: Number, start: int) -> Node:
        node = self._whole(value)
        if node.op not in CLAIM_OPS:
            self._fail("an integer stands where a claim is needed; compare it with something", start, "type_mismatch")
        return node

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > self._limits.nesting * 2:  # parentheses are counted up front; this is for signs and powers
            self._too_deep(self._at)
        if self._depth == _SHALLOW:
            self._allow_height(0)

    def _allow_height(self, height: int) -> None:
        """The passes over a tree recurse, and the deepest tree allowed needs more frames than Python's default."""
        tallest = self._limits.nesting * _LEVELS_PER_NESTING
        if height > tallest:
            self._too_deep(0)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), tallest * _FRAMES_PER_LEVEL))

    def _too_deep(self, index: int) -> NoReturn:
        self._fail(f"the expression is nested more than {self._limits.nesting} deep", index, "nested_too_deep")

    def _unexpected(self, wanted: str) -> NoReturn:
        token = self._tokens[self._at]
        if token == "`":
            self._fail("this backtick is never closed", self._at)
        self._fail(f"expected {wanted}, but found {'the end' if token == END else repr(token[:40])}", self._at)

    def _fail(self, detail: str, index: int, code: str = "syntax_error") -> NoReturn:
        raise InvalidInput(detail, code, column_of(self._text, index))


def _negated(number: Number) -> Number:
    if isinstance(number, Ratio):
        return rationals.negate(number)
    return integer(-number.value) if number.op == "int" else Node("neg", (number,))


def _combined(op: str, operands: list[Number]) -> Number:
    if len(operands) == 1:
        return operands[0]
    if Ratio not in map(type, operands):
        return Node(op, tuple(cast("list[Node]", operands)))
    return functools.reduce(rationals.add if op == "+" else rationals.multiply, operands)
