"""Every function name that input may use, ours and other tools', and the tree each stands for."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dimsolve.expr.syntax import rationals
from dimsolve.expr.syntax.rationals import Number, Ratio
from dimsolve.expr.syntax.tree import Node, all_of, any_of, call, integer, negation, product, total

_LARGEST_EXPONENT = 64
_MOST_PARTS = 16  # of a form that repeats its operands, so that a short text cannot make a huge tree
_UNDEFINED = call("//", 0, 0)


class Function(NamedTuple):
    """`takes` has a letter for each argument: `i` integer, `c` claim, `r` integer or rational, `a` any of those,
    `s` a word in quotes, `p` a pair `(r, c)`.

    A final `+` repeats the last letter any number of times. When some argument is an `r`,
    `build` is also given the index of the name's token, as `token=`.
    """

    takes: str
    build: Callable[..., Any]


class Unsupported(Exception):
    """Another tool's form that the notation has no equal for. The message says why."""


def _plain(op: str, takes: str) -> Function:
    return Function(takes, lambda *args: Node(op, args))


def _numeric(takes: str, build: Callable[..., Number]) -> Function:
    return Function(takes, lambda *args, token: build(*args))


def _rounding(division: str) -> Function:
    return _numeric("r", functools.partial(rationals.rounded, division))


def _refused(why: str) -> Function:
    def build(*_: object) -> Node:
        raise Unsupported(why)

    return Function("a+", build)


def _scalable(op: str, *numbers: Number) -> Number:
    """`op(k*a, k*b) == k*op(a, b)` for k > 0, so rationals go over one positive denominator."""
    if len(numbers) == 1 and op != "abs":
        return numbers[0]
    nodes = tuple(number for number in numbers if isinstance(number, Node))
    if len(nodes) == len(numbers):
        return Node(op, nodes)
    _check_few(numbers)
    ratios = [rationals.as_ratio(number) for number in numbers]
    token = max(part.token for part in ratios)
    if all(part.denominator.op == "int" and part.denominator.value for part in ratios):
        common = math.lcm(*(part.denominator.value for part in ratios))
        scaled = (call("*", common // part.denominator.value, part.numerator) for part in ratios)
        return Ratio(Node(op, tuple(scaled)), integer(common), token)
    square = Node("**", (product(part.denominator for part in ratios),), 2)
    scaled = (call("*", part.numerator, call("//", square, part.denominator)) for part in ratios)
    return Ratio(Node(op, tuple(scaled)), square, token)


def _select(condition: Node, then: Number, otherwise: Number) -> Number:
    if isinstance(then, Node) and isinstance(otherwise, Node):
        return call("select", condition, then, otherwise)
    (a, b, first), (c, d, second) = rationals.as_ratio(then), rationals.as_ratio(otherwise)
    return Ratio(call("select", condition, a, c), call("select", condition, b, d), max(first, second))


def _piecewise(*pieces: tuple[Number, Node]) -> Number:
    """The first piece whose condition holds. Where none does, the value is undefined."""
    value: Number = _UNDEFINED
    for piece, condition in reversed(pieces):
        value = piece if condition.op == "bool" and condition.value else _select(condition, piece, value)
    return value


def _nearest(number: Number) -> Node:
    """Python's `round`: add a half and round down, then step back from an odd result of a tie."""
    if isinstance(number, Node):
        return number
    a, b, _ = number
    raised, twice = call("+", call("*", 2, a), b), call("*", 2, b)
    odd_tie = call("==", call("%", raised, call("*", 4, b)), twice)
    return call("+", call("//", raised, twice), call("select", odd_tie, -1, 0))


def _round(number: Number, digits: Number | None = None, *extra: Number, token: int) -> Number:
    if extra:
        raise Unsupported("it takes a number, and at most a count of digits")
    if digits is None:
        return _nearest(number)
    scale = integer(10 ** _exponent(digits))
    return Ratio(_nearest(rationals.multiply(number, scale)), scale, token)


def _sign(number: Number) -> Node:
    """A rational has the sign of its floor plus its ceiling."""
    size = (
        number
        if isinstance(number, Node)
        else call("+", *(rationals.rounded(way, number) for way in ("//", "ceildiv")))
    )
    return call("max", -1, call("min", size, 1))


def literal_value(number: Number) -> int | None:
    """The value of a whole literal, which may be written `2.0`."""
    numerator, denominator, _ = rationals.as_ratio(number)
    whole = numerator.op == denominator.op == "int" and denominator.value == 1
    return int(numerator.value) if whole else None


def _exponent(number: Number) -> int:
    value = literal_value(number)
    if value is None or not 0 <= value <= _LARGEST_EXPONENT:
        raise Unsupported(f"an exponent or a shift must be a literal integer from 0 to {_LARGEST_EXPONENT}")
    return value


def _power(base: Number, exponent: Number) -> Number:
    count = _exponent(exponent)
    return Node("**", (base,), count) if isinstance(base, Node) else rationals.power(base, count)


def _shift(op: str) -> Function:
    return Function("ii", lambda value, bits: call(op, value, 2 ** _exponent(bits)))


def _masked(left: Node, right: Node) -> Node:
    """`x & 7` keeps a remainder, and `x & -8` drops it."""
    for value, mask in ((left, right), (right, left)):
        if mask.op == "int" and mask.value >= 0 and (mask.value + 1).bit_count() == 1:
            return call("%", value, mask.value + 1)
        if mask.op == "int" and mask.value < 0 and mask.value.bit_count() == 1:
            return call("*", call("//", value, -mask.value), -mask.value)
    raise Unsupported("one operand must be a literal mask of low or high bits, such as 7 or -8")


def _cast(dtype: str, value: Number) -> Number:
    """Integers are mathematical, so a cast to a type that holds sizes changes nothing but a fraction."""
    is_claim = isinstance(value, Node) and value.is_claim
    if dtype == "bool":
        return value if is_claim else call("!=", _sign(value), 0)
    if not re.fullmatch(r"u?int(32|64)|float(32|64)", dtype):
        raise Unsupported(f"a cast to {dtype[:40]} can change a size")
    number = call("select", value, 1, 0) if isinstance(value, Node) and is_claim else value
    return number if dtype.startswith("float") else rationals.rounded("truncdiv", number)


def _narrow_literal(value: Node) -> Node:
    if value.op != "int":
        raise Unsupported("a cast to so narrow a type can change a size")
    return value


def _count(claims: Sequence[Node]) -> Node:
    return total(call("select", claim, 1, 0) for claim in claims)


def _dense_indicator(*args: Node) -> Node:
    """1 when each stride, except those of dims of size 1, is the product of the sizes with smaller strides."""
    _check_few(args)
    if len(args) % 2:
        raise Unsupported("it takes as many strides as sizes")
    dims = list(zip(args[: len(args) // 2], args[len(args) // 2 :], strict=True))

    def in_place(i: int, size: Node, stride: Node) -> Node:
        others = [
            (call("<=" if j < i else "<", step, stride), length) for j, (length, step) in enumerate(dims) if j != i
        ]
        exempt = call("==", size, 1) if others else call("<", size, 2)
        return call("or", exempt, call("==", stride, product(call("select", *other, 1) for other in others)))

    return call("select", all_of(in_place(i, *dim) for i, dim in enumerate(dims)), 1, 0)


def _check_few(parts: Sequence[object]) -> None:
    if len(parts) > _MOST_PARTS:
        raise Unsupported(f"it takes at most {_MOST_PARTS} such arguments")


_FUNCTIONS_BY_NAMES = {
    "min torch.sym_min": _numeric("r+", functools.partial(_scalable, "min")),
    "max torch.sym_max": _numeric("r+", functools.partial(_scalable, "max")),
    "abs fabs": _numeric("r", functools.partial(_scalable, "abs")),
    "non_negative": Function("i", lambda value: call("max", value, 0)),
    "sign": _numeric("r", _sign),
    "broadcast": Function("i+", lambda *args: Node("broadcast", args) if len(args) > 1 else args[0]),
    "t.broadcast": _refused("it makes a vector, not a size"),
    "broadcastable": Function("i+", lambda *args: Node("broadcastable", args if len(args) > 1 else args * 2)),
    "select where if_then_else torch.sym_ite": _numeric("crr", _select),
    "piecewise": Function("p+", _piecewise),
    "isnonoverlappinganddenseindicator": Function("i+", _dense_indicator),
    # Arithmetic. Paddle's and TVM's `Div` round toward zero, and so does TVM's `Mod`, unlike everyone else's.
    "add": Function("i+", lambda *terms: total(terms)),
    "sub": Function("ii", lambda left, right: call("+", left, call("neg", right))),
    "mul": Function("i+", lambda *factors: product(factors)),
    "pow powbynatural floatpow": _numeric("rr", _power),
    "floordiv cleandiv indexdiv": _plain("//", "ii"),
    "mod floormod pythonmod indexmod": _numeric("rr", functools.partial(_scalable, "%")),
    "ceildiv": _plain("ceildiv", "ii"),
    "truncdiv div": _plain("truncdiv", "ii"),
    "truncmod t.mod": _plain("truncmod", "ii"),
    "modularindexing": Function("iii", lambda base, divisor, modulus: call("%", call("//", base, divisor), modulus)),
    # Bits
    "lshift shift_left": _shift("*"),
    "rshift shift_right": _shift("//"),
    "bitwise_and bitwisefn_bitwise_and": Function("ii", _masked),
    "bitwise_not": Function("i", lambda value: call("+", call("neg", value), -1)),
    "bitwise_or bitwisefn_bitwise_or bitwise_xor bitwisefn_bitwise_xor": _refused("the notation has no bit operations"),
    # Rationals, and the ways back to integers
    "inttruediv floattruediv": Function("rr", rationals.divide),
    "identity tofloat float float32 float64 torch.sym_float": _numeric("r", lambda number: number),
    "frac": _numeric("r", lambda number: _scalable("%", number, integer(1))),
    "floor floortoint": _rounding("//"),
    "ceil ceiling ceiltoint": _rounding("ceildiv"),
    "trunc trunctoint trunctofloat int int32 int64 uint32 uint64 torch.sym_int": _rounding("truncdiv"),
    "int8 int16 uint8 uint16": Function("i", _narrow_literal),
    "round roundtoint rounddecimal nearbyint": Function("r+", _round),
    "t.round": _refused("its ties round differently from one target to another"),
    "cast": Function("sa", _cast),
    "sqrt opaqueunaryfn_sqrt torch._sym_sqrt log2 opaqueunaryfn_log2": _refused("its value is not rational"),
    # Claims
    "eq": _plain("==", "ii"),
    "ne": _plain("!=", "ii"),
    "lt": _plain("<", "ii"),
    "le": _plain("<=", "ii"),
    "gt": _plain(">", "ii"),
    "ge": _plain(">=", "ii"),
    "and torch.sym_and": Function("c+", lambda *claims: all_of(claims)),
    "or torch.sym_or": Function("c+", lambda *claims: any_of(claims)),
    "not torch.sym_not": _plain("not", "c"),
    "nand": Function("c+", lambda *claims: negation(all_of(claims))),
    "nor": Function("c+", lambda *claims: negation(any_of(claims))),
    "xor": Function("c+", lambda *claims: call("==", call("%", _count(claims), 2), 1)),
    "equivalent": Function("c+", lambda *claims: call("==", call("%", _count(claims), len(claims)), 0)),
    "implies": Function("cc", lambda premise, conclusion: call("or", negation(premise), conclusion)),
    "ite": Function("ccc", lambda test, a, b: call("or", call("and", test, a), call("and", negation(test), b))),
    "bool": Function("a", functools.partial(_cast, "bool")),
    "likely": Function("c", lambda claim: claim),
}
_FUNCTIONS = {name: function for names, function in _FUNCTIONS_BY_NAMES.items() for name in names.split()}
_MODULES = {"t": "t", "tir": "t", "tirx": "t", "math": "math", "sympy": "sympy"}

# MLIR writes these between their operands.
INFIX_DIVISIONS = {"floordiv": "//", "ceildiv": "ceildiv", "mod": "%"}
SHIFTS = {"<<": _FUNCTIONS["lshift"], ">>": _FUNCTIONS["rshift"]}


def function_named(name: str) -> Function | None:
    """A module's own meaning of a name comes before the common one."""
    key = name.lower()
    module, _, bare = key.partition(".")
    if bare and module in _MODULES:
        return _FUNCTIONS.get(f"{_MODULES[module]}.{bare}") or _FUNCTIONS.get(bare)
    return _FUNCTIONS.get(key)
