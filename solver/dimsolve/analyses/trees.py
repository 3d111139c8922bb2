"""Small ways to build syntax trees that the analyses share. None needs a fact."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dimsolve.expr.syntax import Node, bottom_up, call, integer, product


def plus(*terms: Node | int) -> Node:
    """The sum, with its literals folded."""
    constant, rest = 0, []
    for term in terms:
        if isinstance(term, int) or term.op == "int":
            constant += term if isinstance(term, int) else term.value
        else:
            rest.append(term)
    if constant or not rest:
        rest.append(integer(constant))
    return call("+", *rest) if len(rest) > 1 else rest[0]


def signed(sign: int, node: Node) -> Node:
    """`sign * node`, for a sign of 1 or -1."""
    if sign > 0:
        return node
    return integer(-node.value) if node.op == "int" else node.args[0] if node.op == "neg" else call("neg", node)


def multiple(times: int, factors: Sequence[Node]) -> Node:
    """One term of a sum, written as a person would: `-2*a`, `-a` or `2`."""
    if not factors:
        return integer(times)
    return signed(times, product(factors if abs(times) == 1 else (integer(abs(times)), *factors)))


def minus(left: Node, right: Node) -> Node:
    return plus(left, signed(-1, right))


def replaced(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """`root` with these parts replaced, outermost first."""
    done = dict(replacements)
    for node in bottom_up(root, lambda part: part not in replacements):
        if node not in done:
            done[node] = Node(node.op, tuple(done[arg] for arg in node.args), node.value)
    return done[root]
