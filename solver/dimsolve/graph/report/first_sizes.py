"""The sizes that a report opens with."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping

from dimsolve.context import Context
from dimsolve.errors import Conflict
from dimsolve.expr.syntax.printer import show_name

_TYPICAL_SIZE = 64


def first_sizes(names: Iterable[str], facts: Iterable[str], fixed: Mapping[str, int]) -> dict[str, int]:
    """`fixed`, and for each other name an ordinary size at which the facts hold, if the solver finds one."""
    context, names = Context(), list(names)
    for fact in facts:
        context.assume(fact)
    sizes = {}
    for name in dict.fromkeys([*fixed, *names]):
        symbol = show_name(name)
        wanted = 1 if "batch" in name.lower() else _TYPICAL_SIZE
        sizes[name] = fixed[name] if name in fixed else _valid_near(context, symbol, wanted)
        with contextlib.suppress(Conflict):  # the page then says which requirement is broken
            context.assume(f"{symbol} == {sizes[name]}")
    return {name: sizes[name] for name in names}


def _valid_near(context: Context, symbol: str, wanted: int) -> int:
    """The first valid size from `wanted` up, or else the largest."""
    for claim in f"{symbol} == {wanted}", f"{symbol} > {wanted}", f"{symbol} < {wanted}":
        answer = context.check(claim)
        if answer.verdict in ("always", "sometimes"):
            bounds = context.bounds(symbol, given=[claim])
            return (bounds.min if (bounds.min or 0) >= wanted else bounds.max) or 0
    return wanted
