"""A context as the sequence of ops that built it: `export` writes that out, and `fork` runs it again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dimsolve.expr.syntax import Node
from dimsolve.expr.syntax.printer import show, show_name
from dimsolve.store.ledger import Entry
from dimsolve.store.scopes import Checkpoint
from dimsolve.tensors.table import Step, TensorTable

Op = dict[str, Any]


def fork(source: TensorTable, into: TensorTable) -> None:
    """Fill the empty table `into`. Nothing is decided again."""
    solver, entries = into.solver, source.solver.store.entries
    for event in _timeline(source):
        if isinstance(event, Entry):
            solver.replay(event)
        elif isinstance(event, Step):
            with solver.trusting(all(entries[index].verified for index in event.entries)):
                getattr(into, event.op)(**event.fields, label=event.label)
        else:
            solver.scopes.checkpoint(event.name)
    solver.mention(source.solver.store.names)


def export(table: TensorTable, default_min: int | None) -> list[Op]:
    """Ops that rebuild the context in a new one with the given `default_min`."""
    store = table.solver.store
    same_default = default_min == store.default_min
    ages = {name: age for age, name in enumerate(store.names)}
    ops: list[Op] = []
    for event in _timeline(table):
        fresh = sorted((name for name in _names(event) if name in ages), key=ages.__getitem__)
        for name in fresh:
            del ages[name]
            if not same_default and not (isinstance(event, Entry) and event.declared):
                ops.append({"op": "declare", "name": name, "min": store.default_min})
        ops.append(_op(event, same_default, bool(fresh)))
    return ops + [{"op": "declare", "name": name, "min": store.default_min} for name in ages]


def _timeline(table: TensorTable) -> Iterator[Entry | Step | Checkpoint]:
    """Facts, tensor ops and checkpoints in order. The facts that a tensor op stated are left to it."""
    entries = table.solver.store.entries
    events: list[Checkpoint | Step] = [*table.solver.scopes.checkpoints, *table.steps]
    done = 0
    # A checkpoint with the same mark as a step came first, as a step moves the trail and a checkpoint does not.
    for event in sorted(events, key=lambda event: event.mark):
        stated = event.entries if isinstance(event, Step) else range(event.entries, event.entries)
        yield from entries[done : stated.start]
        yield event
        done = stated.stop
    yield from entries[done:]


def _names(event: Entry | Step | Checkpoint) -> set[str]:
    if isinstance(event, Entry):
        return {event.declared[0]} if event.declared else set(event.claim.names)
    return set(_names_in(list(event.fields.values()))) if isinstance(event, Step) else set()


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, Node):
        yield from value.names
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names_in(item)


def _op(event: Entry | Step | Checkpoint, same_default: bool, is_first_mention: bool) -> Op:
    if isinstance(event, Checkpoint):
        return {"op": "checkpoint", "name": event.name}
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
