"""`values`: the values of an expression, each shown by a model and each gap proved empty."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from dimsolve.analyses.results import Values
from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.inquiry import Exhausted, Inquiry
from dimsolve.expr.syntax import Node, call, evaluate, within


def values(inquiry: Inquiry, expr: Node, limit: int) -> Values:
    bounds = inquiry.solver.bounds(expr, inquiry.effort)
    step = inquiry.solver.stride(expr, inquiry.effort).modulus or 1
    if bounds.min is not None:
        found, complete = _first(_ascending(inquiry, expr, bounds.min, step), limit)
        return Values(tuple(found), complete, bounds.requires)
    above, all_above = _first(_ascending(inquiry, expr, 0, step), limit)
    below, all_below = _first(_ascending(inquiry, call("neg", expr), 1, step), limit)
    nearest = sorted([*above, *(-value for value in below)], key=abs)
    complete = all_above and all_below and len(nearest) <= limit
    return Values(tuple(sorted(nearest[:limit])), complete, bounds.requires)


def _first(stream: Iterator[int], limit: int) -> tuple[list[int], bool]:
    """Up to `limit` values, and whether they are all."""
    found: list[int] = []
    try:
        found.extend(itertools.islice(stream, limit + 1))
    except (OutOfEffort, Exhausted):
        return found, False
    return found[:limit], len(found) <= limit


def _ascending(inquiry: Inquiry, expr: Node, start: int, step: int) -> Iterator[int]:
    """The values from `start` up, which are known to be multiples of `step` apart."""
    value = least(inquiry, expr, start)
    while value is not None:
        yield value
        value = least(inquiry, expr, value + step)


def least(inquiry: Inquiry, expr: Node, low: int, *given: Node) -> int | None:
    """The least value from `low` up that `expr` takes where `given` holds; None if it takes none."""

    def some_value(high: int | None) -> int | None:
        model = inquiry.model(*given, call("==", expr, low) if high == low else within(expr, low, high))
        return None if model is None else int(evaluate(expr, model))

    if some_value(low) is not None:
        return low
    low += 1
    best = some_value(None)
    trust_best = True  # a model is often the least already, which one question shows
    while best is not None and low < best:
        high = best - 1 if trust_best else (low + best - 1) // 2
        smaller = some_value(high)
        if smaller is None:
            low = high + 1
        else:
            best = smaller
        trust_best = not trust_best
    return best
