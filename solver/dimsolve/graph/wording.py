"""Restating a requirement as a person would: `seq <= 512`, not `min(seq, 512) == seq`.

A simpler form is guessed by evaluating the claim at sample sizes, and used only if the solver proves that
the two are equivalent.
"""

from __future__ import annotations

from collections.abc import Callable

from dimsolve.context import Context
from dimsolve.expr import syntax
from dimsolve.expr.evaluate import holds
from dimsolve.expr.printer import show, show_name
from dimsolve.expr.syntax import Node

_FAR = 2**40  # a size beyond any limit that a model states
_NEAR = 8  # consecutive sizes tried before deciding that a claim has stopped changing


def reworded(context: Context, claim: str) -> list[str]:
    """Short claims that together are equivalent to `claim`, given the facts of `context`."""
    tree = _trimmed(context, context._solver.parser.claim(claim))
    if tree.op == "bool" or context.check(claim).verdict == "never":
        return [claim]  # a conflict is explained best in the node's own terms
    return [text for part in syntax.conjuncts(tree) for text in _simplest(context, part)]


def _trimmed(context: Context, claim: Node) -> Node:
    """`claim` with its sides simplified, and without the parts that the context already decides."""
    if claim.op == "not":
        inner = claim.args[0]
        if inner.op in ("and", "or"):
            opposite = Node("or" if inner.op == "and" else "and", tuple(map(syntax.negation, inner.args)))
            return _trimmed(context, opposite)
        return claim if inner.op in ("broadcastable", "bool") else _trimmed(context, syntax.negation(inner))
    if claim.op in ("and", "or"):
        neutral = "always" if claim.op == "and" else "never"
        parts = [_trimmed(context, arg) for arg in claim.args if not _is(context, arg, neutral)]
        parts = [inner for part in parts for inner in (part.args if part.op == claim.op else (part,))]
        return syntax.all_of(parts) if claim.op == "and" else _without_covered(context, parts)
    if claim.op == "bool" or claim.partial:
        return claim
    return Node(claim.op, tuple(context._solver.simplify(side) for side in claim.args))


def _without_covered(context: Context, options: list[Node]) -> Node:
    """The alternatives, less those that imply the others: `n == 0 or n <= 512` is `n <= 512`."""
    kept = list(options)
    for option in options:
        others = [other for other in kept if other is not option]
        if others and not any(other.partial for other in kept):
            covered = syntax.any_of([syntax.negation(option), *others])
            if set(option.names) <= set(syntax.any_of(others).names) and _is(context, covered, "always"):
                kept = others
    return syntax.any_of(kept)


def _is(context: Context, claim: Node, verdict: str) -> bool:
    answer = context._solver.check(claim)
    return answer.verdict == verdict and not answer.requires


def _simplest(context: Context, claim: Node) -> list[str]:
    text = show(claim)
    if claim.size <= 2 and claim.op != "broadcastable":
        return [text]
    guess = _range_of_one(context, claim) if len(claim.names) == 1 else _minimums(context, claim)
    if guess and guess != [text]:
        both = " and ".join(guess)
        if context.check(f"(({text}) and {both}) or (not ({text}) and not ({both}))"):
            return guess
    return [text]


def _range_of_one(context: Context, claim: Node) -> list[str] | None:
    """The interval on which a claim about one symbol seems to hold."""
    (name,) = claim.names
    known = context.bounds(show_name(name), effort=0)
    low, high = known.min or 0, _FAR if known.max is None else known.max

    def true_at(size: int) -> bool:
        return holds(claim, {name: size})

    inside = next((size for size in (low, high) if true_at(size)), None)
    if inside is None:
        return None
    first = low if inside == low else _edge(true_at, inside, low)
    last = high if true_at(high) else _edge(true_at, inside, high)
    near = [*range(first, first + _NEAR), *range(last - _NEAR, last + _NEAR), *range(first - _NEAR, first)]
    if any(true_at(size) != (first <= size <= last) for size in near if low <= size <= high):
        return None
    if first == last:
        return [f"{show_name(name)} == {first}"]
    return [f"{show_name(name)} >= {first}"] * (first > low) + [f"{show_name(name)} <= {last}"] * (last < high)


def _edge(true_at: Callable[[int], bool], inside: int, outside: int) -> int:
    """The last size on the way from `inside` to `outside` at which the claim holds."""
    while abs(outside - inside) > 1:
        middle = min((inside + outside) // 2, 4 * min(inside, outside) + 4)  # limits are usually small
        inside, outside = (middle, outside) if true_at(middle) else (inside, middle)
    return inside


def _minimums(context: Context, claim: Node) -> list[str] | None:
    """The least size of each symbol, for a claim such as `batch*(h // 8) >= 1` that fails only for small ones."""
    far = dict.fromkeys(claim.names, _FAR)
    if claim.op not in (">=", ">", "!=") or claim.args[1].op != "int" or not holds(claim, far):
        return None
    guess = []
    for name in claim.names:
        low = context.bounds(show_name(name), effort=0).min or 0

        def true_at(size: int, name: str = name) -> bool:
            return holds(claim, far | {name: size})

        if not true_at(low):
            guess.append(f"{show_name(name)} >= {_edge(true_at, _FAR, low)}")
    return guess
