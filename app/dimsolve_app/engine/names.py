"""The checkpoints and tensors that a batch names, checked up front: an atomic batch may never reach its later ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dimsolve import Context, InvalidInput
from dimsolve.context.catalog import Op
from dimsolve_app.engine.jobs import Job
from dimsolve_app.problems import invalid

_TENSOR_FIELDS = {
    "alias": ("name", "of"),
    "shape": ("name",),
    "reshape": ("shape", "to"),
    "same_shape": ("lhs", "rhs"),
    "same_numel": ("lhs", "rhs"),
}


def check_names(context: Context, calls: Sequence[tuple[Op, dict[str, Any]]], job: Job) -> None:
    """Refuse a name that would be unknown even if every op before it were accepted."""
    checkpoints = [checkpoint.name for checkpoint in context._solver.scopes.checkpoints]
    new_tensors: set[str] = set()
    for index, (op, arguments) in enumerate(calls):
        job.tick()
        try:
            if op.kind == "scope":
                _follow_scope_op(checkpoints, op.name, arguments["name"])
            elif op.name == "tensor":
                new_tensors.add(arguments["name"])
            for name in _tensors_read(op.name, arguments):
                if name not in new_tensors:
                    context._table[name]  # raises if unknown
        except InvalidInput as error:
            raise invalid(error, index) from None


def _follow_scope_op(checkpoints: list[str], op: str, name: str) -> None:
    while op != "checkpoint":
        if not checkpoints:
            raise InvalidInput(f"there is no checkpoint named {name!r}", "unknown_checkpoint")
        if checkpoints.pop() == name:
            break
    if op != "release":
        checkpoints.append(name)


def _tensors_read(op: str, arguments: dict[str, Any]) -> list[str]:
    """A shape is a list of dims or a tensor's name."""
    if op in ("bind", "broadcast_shapes"):
        shapes = arguments.get("shapes") or []
    else:
        shapes = [arguments[field] for field in _TENSOR_FIELDS.get(op, ())]
    return [shape for shape in shapes if isinstance(shape, str)]
