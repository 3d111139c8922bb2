"""Whether a tensor is contiguous, put as one question.

PyTorch walks the dims and guards on `size == 1` for each. For a derived size such as `n // 2` that guard fails at
some small `n`, even when the tensor is contiguous at every size.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import sympy
import torch

from dimsolve.expr.syntax import Node, all_of, any_of, call, product
from dimsolve.integrations.torch.assistant import Assistant
from dimsolve.integrations.torch.translate import Translation, claim_about

Size = Any  # an int or a SymInt


def always_contiguous(assistant: Assistant, tensor: Any, order: Sequence[int] | None) -> bool:
    """`order` lists the dims from the innermost, and None is row-major. PyTorch needs no help with plain sizes."""
    env = _env_of_derived(tensor.shape)
    return env is not None and _proves_contiguous(assistant, env, tensor, order)


def contiguous_view(assistant: Assistant, tensor: Any, shape: Sequence[Size]) -> Any:
    """A tensor that is always contiguous, in a new shape of the same size; None for any other tensor."""
    env = _env_of_derived([*tensor.shape, *shape])
    if env is None or not _proves_contiguous(assistant, env, tensor, None):
        return None
    strides = list(itertools.accumulate(shape[:0:-1], operator.mul, initial=1))
    return torch.as_strided(tensor, shape, strides[::-1])


def _proves_contiguous(assistant: Assistant, env: Any, tensor: Any, order: Sequence[int] | None) -> bool:
    sizes, strides = tensor.shape, tensor.stride()
    if order is not None and len(order) != len(sizes):
        return False
    axes = order or range(len(sizes))[::-1]
    layout = [sizes[axis] for axis in axes] + [strides[axis] for axis in axes]
    if _example_has_gaps(layout):
        return False
    return assistant.decide(env, _claim(order is None, *map(_expr, layout))) is True


def _env_of_derived(sizes: Sequence[Size]) -> Any:
    """The ShapeEnv of the first size that is more than a number or a symbol, if there is one."""
    for size in sizes:
        if isinstance(size, torch.SymInt) and getattr(_expr(size), "args", None):
            return size.node.shape_env
    return None


def _expr(size: Size) -> Any:
    """None for a jagged size, whose node has no expression."""
    return getattr(size.node, "expr", None) if isinstance(size, torch.SymInt) else sympy.Integer(size)


def _example_has_gaps(layout: list[Size]) -> bool:
    """Whether the tensor being traced already shows that there is nothing to prove."""
    hints: list[Any] = [getattr(v.node, "hint", None) if isinstance(v, torch.SymInt) else v for v in layout]
    if None in hints:
        return False
    sizes, strides = _halves(hints)
    steps = itertools.accumulate(sizes, operator.mul, initial=1)
    return any(size != 1 and stride != step for size, stride, step in zip(sizes, strides, steps, strict=False))


@functools.lru_cache(maxsize=1 << 12)
def _claim(empty_counts: bool, *layout: Any) -> Translation | None:
    """Each dim has size 1 or steps over the dims inside it. In row-major order, any empty tensor counts too."""

    def build(trees: list[Node]) -> Node:
        sizes, strides = _halves(trees)
        dense = all_of(
            call("or", call("==", stride, product(sizes[:axis])), call("==", sizes[axis], 1))
            for axis, stride in enumerate(strides)
        )
        return any_of([dense, *(call("==", size, 0) for size in sizes if empty_counts and size.op != "int")])

    return claim_about(layout, build)


def _halves(layout: list[Any]) -> tuple[list[Any], list[Any]]:
    """The sizes and the strides."""
    return layout[: len(layout) // 2], layout[len(layout) // 2 :]
