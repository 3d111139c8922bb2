"""`fits`: whether every value on the way to an index lies in the range of an integer type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from dimsolve.analyses.nest import Nest
from dimsolve.analyses.results import Fits
from dimsolve.analyses.suggest import suggest
from dimsolve.decide.inquiry import Exhausted, Inquiry
from dimsolve.decide.solver import Solver
from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax import Node, all_of, any_of, call, integer, negation, show, within

_MOST_LEAVES = 512  # each partial sum is a question of its own
_Skips = tuple[Node, ...]  # claims, any of which means that lazy evaluation passes a part by


def fits(nest: Nest, expr: Node, low: int, high: int, explain: bool = False) -> Fits:
    if expr.size > _MOST_LEAVES:
        raise InvalidInput(f"fits takes an expression of at most {_MOST_LEAVES:,} names and numbers", "limit_exceeded")
    nest.grant_defined(expr)
    solver, effort = nest.solver, nest.effort
    claims = {any_of([*skips, within(part, low, high)]): part for part, skips in parts(expr)}
    # Examples need a size for every symbol, and a doubt about the facts on any of them must show in the answer.
    naming = call("==", expr, expr)
    open_claims = [claim for claim, part in claims.items() if not _is_evident(solver, part, low, high)]
    with contextlib.suppress(Exhausted):
        inquiry = Inquiry(solver, effort)
        while open_claims and inquiry.proves(open_claims[0]):
            del open_claims[0]
    answer = Fits(**vars(nest.check(all_of([naming, *(claims if explain else open_claims)]), explain)))
    if not open_claims or answer.verdict == "always":
        return answer
    answer = replace(answer, at=show(claims[open_claims[0]]))
    if not explain or answer.verdict != "sometimes":
        return answer
    sizes = solver.check(all_of([naming, open_claims[0]]), True, effort).counterexample or answer.counterexample
    return replace(answer, counterexample=sizes, suggestions=suggest(nest, all_of(open_claims)).suggestions)


def parts(expr: Node) -> list[tuple[Node, _Skips]]:
    """Each integer that is computed, in order. A sum or a product has a value after each operand."""
    found: dict[tuple[Node, _Skips], None] = {}
    pending: list[tuple[Node, _Skips, bool]] = [(expr, (), False)]  # the flag: its operands have been computed
    while pending:
        node, skips, is_ready = pending.pop()
        if is_ready:
            found[node, skips] = None
        elif (node, skips) not in found and (node, ()) not in found:
            pending.append((node, skips, True))
            for count, (operand, more_skips) in reversed(list(enumerate(_operands(node), 1))):
                if node.op in ("+", "*") and 1 < count < len(node.args):
                    pending.append((Node(node.op, node.args[:count]), skips, True))
                pending.append((operand, (*skips, *more_skips), False))
    return [(node, skips) for node, skips in found if not node.is_claim]


def _operands(node: Node) -> Iterator[tuple[Node, _Skips]]:
    for index, arg in enumerate(node.args):
        if node.op == "select" and index:
            yield arg, (negation(node.args[0]) if index == 1 else node.args[0],)
        elif node.op in ("and", "or"):
            yield arg, tuple(earlier if node.op == "or" else negation(earlier) for earlier in node.args[:index])
        elif node.op == "+" and index and arg.op == "neg":  # `a - b` never computes `-b`
            yield arg.args[0], ()
        elif node.op == "+" and index and arg.op == "int":
            yield integer(abs(arg.value)), ()
        else:
            yield arg, ()


def _is_evident(solver: Solver, part: Node, low: int, high: int) -> bool:
    ends = (part.value,) if part.op == "int" else solver.evident_range(part)
    return all(end is not None and low <= end <= high for end in ends)
