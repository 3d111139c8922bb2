"""Contiguity and broadcasting, each put as one question.

PyTorch settles both by guarding on `size == 1` dim by dim. For a derived size such as `n // 2` that guard fails
at some small `n`, even where the outcome is the same either way.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import sympy
import torch

from dimsolve.expr.syntax import Node, all_of, any_of, call, product
from dimsolve.integrations.torch.assistant import Assistant
from dimsolve.integrations.torch.translate import Translation, claim_about

# These use a yes as a short cut to a result's strides, or as a description, so a no is always safe. Others, such
# as `reshape`, choose between a view and a copy by it, and keep their guards.
_CALLERS_THAT_ACCEPT_NO = {
    "_extract_tensor_metadata",
    "compute_elementwise_output_logical_to_physical_perm",
    "fast_binary_impl",
}
Size = Any  # an int or a SymInt


def is_contiguous(assistant: Assistant, tensor: Any, order: Sequence[int] | None) -> bool | None:
    """None leaves it to PyTorch. `order` lists the dims from the innermost; None is row-major."""
    sizes = tensor.shape
    env = _env_of_derived(sizes)
    if env is None or (order is not None and len(order) != len(sizes)):
        return None
    axes, all_strides = order or range(len(sizes))[::-1], tensor.stride()
    sizes, strides = [sizes[axis] for axis in axes], [all_strides[axis] for axis in axes]
    if _example_has_gaps(sizes, strides):
        return False if torch.compiler.is_exporting() and _caller() in _CALLERS_THAT_ACCEPT_NO else None
    claim = _claim(_dense if order else _dense_or_empty, *map(_expr, sizes + strides))
    return True if assistant.decide(env, claim) else None


def broadcast(assistant: Assistant, original: Callable[..., Any], a: Sequence[Size], b: Sequence[Size]) -> Any:
    """The broadcast of two shapes. PyTorch sees a pair of 1s in place of each dim that is settled here."""
    if _env_of_derived([*a, *b]) is None:
        return original(a, b)
    rank = max(len(a), len(b))
    pairs = list(zip([1] * (rank - len(a)) + list(a), [1] * (rank - len(b)) + list(b), strict=True))
    settled = [_common_size(assistant, *pair) for pair in pairs]
    rest = original(*zip(*(p if size is None else (1, 1) for p, size in zip(pairs, settled, strict=True)), strict=True))
    return tuple(other if size is None else size for size, other in zip(settled, rest, strict=True))


def _common_size(assistant: Assistant, a: Size, b: Size) -> Size | None:
    env = _env_of_derived([a, b])
    if env is None:
        return None
    left, right = _expr(a), _expr(b)
    if left == 1:
        return b
    return a if right in (1, left) or assistant.decide(env, _claim(_equal, left, right)) else None


def _env_of_derived(sizes: Sequence[Size]) -> Any:
    """The ShapeEnv of the first size that is more than a number or a symbol, if there is one."""
    nodes = (size.node for size in sizes if isinstance(size, torch.SymInt))
    # A jagged size's node is PyTorch's C++ one, which has no expression.
    return next((node.shape_env for node in nodes if hasattr(node, "expr") and node.expr.args), None)


def _expr(size: Size) -> Any:
    return getattr(size.node, "expr", None) if isinstance(size, torch.SymInt) else sympy.Integer(size)


def _example_has_gaps(sizes: list[Size], strides: list[Size]) -> bool:
    """Whether the tensor being traced is known not to be contiguous."""
    hints = [getattr(v.node, "hint", None) if isinstance(v, torch.SymInt) else v for v in sizes + strides]
    if not all(type(hint) is int for hint in hints) or 0 in hints[: len(sizes)]:
        return False
    expected: Any = 1
    for size, stride in zip(hints[: len(sizes)], hints[len(sizes) :], strict=True):
        if size != 1 and stride != expected:
            return True
        expected *= size
    return False


@functools.lru_cache(maxsize=1 << 12)
def _claim(build: Callable[[list[Node]], Node], *exprs: Any) -> Translation | None:
    return claim_about(exprs, build)


def _equal(pair: list[Node]) -> Node:
    return call("==", *pair)


def _dense(layout: list[Node]) -> Node:
    """`layout` is the sizes and then the strides. Each dim has size 1 or steps over the dims inside it."""
    sizes, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    steps = (call("==", stride, product(sizes[:axis])) for axis, stride in enumerate(strides))
    return all_of(call("or", step, call("==", size, 1)) for size, step in zip(sizes, steps, strict=True))


def _dense_or_empty(layout: list[Node]) -> Node:
    return any_of([_dense(layout), *(call("==", size, 0) for size in layout[: len(layout) // 2])])


def _caller() -> str | None:
    """The PyTorch function that wants to know, above this package and PyTorch's own contiguity helpers."""
    frame: FrameType | None = sys._getframe()
    while frame and (frame.f_globals.get("__package__") == __package__ or _is_helper(frame)):
        frame = frame.f_back
    return frame.f_code.co_name if frame and frame.f_globals.get("__name__", "").startswith("torch.") else None


def _is_helper(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "torch._prims_common" and "contiguous" in frame.f_code.co_name
