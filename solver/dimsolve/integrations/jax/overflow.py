"""Checks that keep an exported function's arithmetic on dims inside their integer type.

A proof is about integers that never overflow. JAX computes dims in int32 unless x64 is on, so at `a = b = 65536` its
check of `a*b <= 4096` passes. Sums and products wrap harmlessly if their final value fits, so only the values that
are compared or divided are limited.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from jax import lax
from jax._src import core
from jax._src.export import shape_poly

from dimsolve.expr.syntax import Node, walk

Monomial = tuple[str, ...]
Bound = Counter[Monomial]  # a polynomial with positive coefficients
_USES_WHOLE_VALUES = {"//", "%", "min", "max"}


def assert_none(compared: Iterable[Node], dims: Iterable[Node], sizes: Mapping[str, Any]) -> None:
    """Add the checks to the function being traced, in which `sizes` are the values of the variables."""
    compared = list(compared)
    operands = (
        arg for tree in (*compared, *dims) for node in walk(tree) if node.op in _USES_WHOLE_VALUES for arg in node.args
    )
    dtype = np.dtype(core.dim_value_dtype())
    values = [value for value in (*compared, *operands) if sizes.keys() >= set(value.names)]
    for monomial, limit in _limits(values, int(np.iinfo(dtype).max)).items():
        *divisors, last = (sizes[name] for name in monomial)
        room = functools.reduce(lax.div, (lax.max(size, dtype.type(1)) for size in divisors), dtype.type(limit))
        shape_poly.shape_assertion(
            lax.le(last, room),
            error_message=f"Input shapes do not match the range of {dtype}: dimsolve's proofs need "
            f"{'*'.join(monomial)} <= {limit}, or arithmetic on dims may overflow. Export with jax_enable_x64.",
        )


def _limits(values: Iterable[Node], largest: int) -> dict[Monomial, int]:
    """A bound stays under `largest` if each of its monomials stays under an equal share."""
    limits: dict[Monomial, int] = {}
    for bound in itertools.chain.from_iterable(map(_bounds, values)):
        variable = [monomial for monomial in bound if monomial]
        for monomial in variable:
            share = max(largest - bound[()], 0) // sum(bound[other] for other in variable)
            if share < largest or len(monomial) > 1:
                limits[monomial] = min(share, limits.get(monomial, share))
    return limits


def _bounds(value: Node) -> Iterator[Bound]:
    """On its added terms and on its subtracted ones, which cancel unless a term may itself be negative."""
    terms = value.args if value.op == "+" else (value,)
    if any(node.op in _USES_WHOLE_VALUES for node in walk(value)):
        yield _magnitude(value)
        return
    for is_subtracted in False, True:
        yield sum((_magnitude(term) for term in terms if (term.op == "neg") == is_subtracted), Counter())


def _magnitude(value: Node) -> Bound:
    """At least the absolute value, wherever the variables are positive."""
    if value.op == "int":
        return Counter({(): abs(value.value)})
    if value.op == "name":
        return Counter({(value.value,): 1})
    if value.op in ("//", "%"):
        return _magnitude(value.args[value.op == "%"])
    parts = map(_magnitude, value.args)
    if value.op in ("min", "max"):
        return functools.reduce(Counter.__or__, parts)
    return functools.reduce(_times, parts) if value.op == "*" else sum(parts, Counter())


def _times(left: Bound, right: Bound) -> Bound:
    result: Bound = Counter()
    for (first, a), (second, b) in itertools.product(left.items(), right.items()):
        result[tuple(sorted(first + second))] += a * b
    return result
