"""When an expression has a value: no zero divisor and no impossible broadcast, lazy guards respected."""

from __future__ import annotations

from dimsolve.expr.syntax.tree import DIVISIONS, Node, all_of, any_of, call, negation


def defined(node: Node) -> Node:
    """The claim that `node` is defined. The claim itself is defined everywhere."""
    return all_of(conditions(node))


def conditions(root: Node) -> list[Node]:
    """What `root` needs, innermost first, so that each condition is defined once those before it hold."""
    found: dict[Node | tuple[Node, ...], Node] = {}
    seen: set[Node] = set()

    def visit(node: Node) -> None:
        if not node.partial or node in seen:
            return
        seen.add(node)
        lazy = node.op in ("and", "or", "select")
        for arg in node.args[:1] if lazy else node.args:
            visit(arg)
        if lazy:
            found.update((condition, condition) for condition in _guarded(node))
        elif node.op == "broadcast":
            found.setdefault(node.args, Node("broadcastable", node.args))
        elif node.op in DIVISIONS and not (node.args[1].op == "int" and node.args[1].value):
            found.setdefault(node.args[1:], call("!=", node.args[1], 0))

    visit(root)
    return list(found.values())


def _guarded(node: Node) -> list[Node]:
    """The conditions of the operands that are evaluated lazily, each excused when its operand is skipped."""
    if node.op == "select":
        condition, then, otherwise = node.args
        branches = (negation(condition), then), (condition, otherwise)
        return [any_of([skipped, defined(branch)]) for skipped, branch in branches if branch.partial]
    skips = [arg if node.op == "or" else negation(arg) for arg in node.args]
    return [any_of([*skips[:index], defined(arg)]) for index, arg in enumerate(node.args) if index and arg.partial]
