"""A context as the sequence of ops that built it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dimsolve.decide.solver import Entry
from dimsolve.expr.syntax import Node, show, show_name
from dimsolve.tensors.table import Step, TensorTable

Op = dict[str, Any]
_Event = Entry | Step | str  # a fact, an op on tensors, or the name of a checkpoint


def export(table: TensorTable, default_min: int | None) -> list[Op]:
    """Ops that rebuild the context in a new one with the given `default_min`."""
    solver = table.solver
    same_default = default_min == solver.default_min
    ages = dict(solver.names)
    ops: list[Op] = []
    for event in _timeline(table):
        fresh = sorted((name for name in _names(event) if name in ages), key=ages.__getitem__)
        for name in fresh:
            del ages[name]
            if not same_default and not (isinstance(event, Entry) and event.declared):
                ops.append({"op": "declare", "name": name, "min": solver.default_min})
        ops.append(_op(event, same_default, bool(fresh)))
    return ops + [{"op": "declare", "name": name, "min": solver.default_min} for name in ages]


def _timeline(table: TensorTable) -> Iterator[_Event]:
    """Facts, tensor ops and checkpoints in order. The facts that a tensor op stated are left to it."""
    entries = table.solver.entries
    events: list[tuple[int, range, _Event]] = [
        *((point.mark, range(point.entries, point.entries), point.name) for point in table.solver.scopes.checkpoints),
        *((step.mark, step.entries, step) for step in table.steps),
    ]
    done = 0
    # A checkpoint with the same mark as a step came first, as a step moves the trail and a checkpoint does not.
    for _, stated, event in sorted(events, key=lambda event: event[0]):
        yield from entries[done : stated.start]
        yield event
        done = stated.stop
    yield from entries[done:]


def _names(event: _Event) -> set[str]:
    if isinstance(event, Entry):
        return {event.declared[0]} if event.declared else set(event.claim.names)
    return set(_names_in(list(event.fields.values()))) if isinstance(event, Step) else set()


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, Node):
        yield from value.names
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names_in(item)


def _op(event: _Event, same_default: bool, is_first_mention: bool) -> Op:
    if isinstance(event, str):
        return {"op": "checkpoint", "name": event}
    if isinstance(event, Step):
        op = {"op": event.op} | {field: _json(value) for field, value in event.fields.items() if value is not None}
    elif event.declared:
        name, low, high = event.declared
        op = {"op": "declare", "name": name}
        if not same_default and not is_first_mention:  # it only narrows, and might be late for the other default
            op = {"op": "add_range", "expr": show_name(name)}
        op |= {"min": low} if event.min_stated or not same_default else {}
        op |= {} if high is None else {"max": high}
    else:
        op = {"op": "assume", "fact": event.text}
    return op if event.label is None else op | {"label": event.label}


def _json(value: object) -> object:
    if isinstance(value, Node):
        return value.value if value.op == "int" else show(value)
    return [_json(item) for item in value] if isinstance(value, list | tuple) else value
