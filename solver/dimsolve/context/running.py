"""Runs a batch of JSON ops on a context, whole or not at all."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dimsolve.context.catalog import Op, Ops, read_op, run_op
from dimsolve.context.records import Record
from dimsolve.context.wire import Json, announce, encode, was_undone
from dimsolve.errors import InvalidInput

Call = tuple[Op, dict[str, Any]]

_TENSOR_FIELDS = {
    "alias": ("name", "of"),
    "shape": ("name",),
    "reshape": ("shape", "to"),
    "same_shape": ("lhs", "rhs"),
    "same_numel": ("lhs", "rhs"),
}


class _Undone(Exception):
    """Leaves the all-or-nothing block of an atomic batch that met a conflict."""


def run_ops(context: Ops, ops: Iterable[Mapping[str, Any]], atomic: bool, record: Record | None) -> list[Json]:
    """Callbacks and the record hear only of what stays applied."""
    documents, calls = [], []
    for index, op in enumerate(ops):
        with _blaming(index):
            documents.append(json.loads(encode(op)))
            calls.append(read_op(context, documents[-1]))
    if atomic:
        check_names(context, calls)
    results: list[Json] = []
    try:
        with context._holding_callbacks() as callbacks, context._solver.atomic():
            for index, call in enumerate(calls):
                with _blaming(index):
                    results.append(run_op(context, *call).to_dict())
                if was_undone(results, atomic):
                    raise _Undone
    except _Undone:
        return results
    if record:
        record.write_all(zip(documents, results, strict=True))
    announce(results, callbacks)
    return results


def check_names(context: Ops, calls: Sequence[Call]) -> None:
    """Refuse a checkpoint or tensor that would be unknown even if every op before it were accepted.

    An atomic batch needs this up front, as it may never reach its later ops.
    """
    checkpoints = [checkpoint.name for checkpoint in context._solver.scopes.checkpoints]
    new_tensors: set[str] = set()
    for index, (op, arguments) in enumerate(calls):
        with _blaming(index):
            if op.kind == "scope":
                _follow_scope_op(checkpoints, op.name, arguments["name"])
            elif op.name == "tensor":
                new_tensors.add(arguments["name"])
            for name in _tensors_read(op.name, arguments):
                if name not in new_tensors:
                    context._table[name]  # raises if unknown


@contextlib.contextmanager
def _blaming(index: int) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        error.op_index = index
        raise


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
