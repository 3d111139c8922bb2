"""NumPy's shape rules as claims and expressions.

Only syntax is used, never a proof, so replaying an op states the same fact whatever can be proved then.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from dimsolve.expr.syntax import Node, call, integer, product, show

Dims: TypeAlias = tuple[Node, ...]


def is_literal(node: Node, value: int) -> bool:
    return node.op == "int" and node.value == value


def distinct(nodes: Iterable[Node]) -> list[Node]:
    """The nodes in order, without repeats."""
    return list(dict.fromkeys(nodes))


def show_dims(dims: Iterable[Node]) -> str:
    return f"[{', '.join(map(show, dims))}]"


def numel(dims: Iterable[Node], times: int = 1) -> Node:
    """The product of `dims`, with the literals folded into one."""
    constant, factors = _factored(dims)
    return _scaled(constant * times, factors)


def largest_constant(dims: Iterable[Node]) -> int:
    """A bound on the literals that the rules here can make from `dims`."""
    return math.prod(abs(_factored([dim])[0]) or 1 for dim in dims)


def byte_size(dims: Dims, bits: int) -> Node:
    """Elements narrower than a byte are packed, and the last byte is padded."""
    return numel(dims, bits // 8) if bits % 8 == 0 else call("ceildiv", numel(dims, bits), 8)


def equalities(lhs: Iterable[Node], rhs: Iterable[Node]) -> list[Node]:
    """The equations between two shapes of one rank, except those that are evident."""
    return distinct(call("==", a, b) for a, b in zip(lhs, rhs, strict=True) if a is not b)


def broadcast(shapes: Sequence[Dims]) -> tuple[list[Node], Dims]:
    """What broadcasting requires, and its result. Shapes are aligned at their last axis."""
    claims, dims = [], []
    for axis in reversed(list(itertools.zip_longest(*(reversed(shape) for shape in shapes)))):
        sizes = distinct(dim for dim in axis if dim is not None and not is_literal(dim, 1))
        if len(sizes) > 1:
            claims.append(call("broadcastable", *sizes))
            dims.append(call("broadcast", *sizes))
        else:
            dims.append(sizes[0] if sizes else integer(1))
    return distinct(claims), tuple(dims)


def reshape(shape: Dims, to: Dims) -> tuple[list[Node], Dims]:
    """What reshaping requires, and its result. At most one dim of `to` is -1.

    The other dims may not be 0 then, as any size would do for the -1. That lets common factors cancel.
    """
    stated = [dim for dim in to if not is_literal(dim, -1)]
    (have, above), (want, below) = _factored(shape), _factored(stated)
    if len(stated) == len(to):
        evident = have == want and Counter(above) == Counter(below)
        return [] if evident else [call("==", _scaled(have, above), _scaled(want, below))], to
    claims = [call(">=", dim, 1) for dim in distinct(stated) if dim.op != "int" or dim.value == 0]
    common = math.gcd(have, want) or 1
    missing = _scaled(have // common, _without(above, below))
    divisor = _scaled(want // common, _without(below, above))
    if want and not is_literal(divisor, 1):
        claims.append(call("==", call("%", missing, divisor), 0))
        missing = call("//", missing, divisor)
    return claims, tuple(missing if is_literal(dim, -1) else dim for dim in to)


def _factored(dims: Iterable[Node]) -> tuple[int, list[Node]]:
    constant, factors = 1, []
    for dim in dims:
        if dim.op == "int":
            constant *= dim.value
        elif dim.op == "*":
            inner_constant, inner_factors = _factored(dim.args)
            constant *= inner_constant
            factors += inner_factors
        else:
            factors.append(dim)
    return constant, factors


def _scaled(constant: int, factors: list[Node]) -> Node:
    return product(factors if constant == 1 else [integer(constant), *factors])


def _without(factors: list[Node], removed: list[Node]) -> list[Node]:
    pending = Counter(removed)
    kept = []
    for factor in factors:
        pending[factor] -= 1
        if pending[factor] < 0:
            kept.append(factor)
    return kept
