"""Running a caller's ops on a context, and replaying logged ones."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dimsolve import Context, InvalidInput
from dimsolve.context.catalog import OPS, Op, read_op, run_op
from dimsolve.decide.runtime import BackendLost
from dimsolve_app.engine.jobs import Job
from dimsolve_app.engine.names import check_names
from dimsolve_app.problems import invalid, unavailable
from dimsolve_app.storage.records import LoggedOp

to_json = json.JSONEncoder(separators=(",", ":")).encode

_CHANGING = frozenset(name for name, op in OPS.items() if op.kind != "question")
_REWINDING = frozenset({"restore", "release"})


class Batch:
    """Ops as they arrived, not yet checked."""

    def __init__(self, ops: Sequence[Any], size: int, atomic: bool = False, if_version: int | None = None) -> None:
        self.ops = ops
        self.size = size
        self.atomic = atomic
        self.if_version = if_version
        names = {name for op in ops if type(op) is dict and type(name := op.get("op")) is str}
        self.may_change = not names.isdisjoint(_CHANGING)
        self.may_rewind = not names.isdisjoint(_REWINDING)


class Outcome(NamedTuple):
    """`results` are JSON. `stopped`: a conflict ended an atomic batch, which the caller must undo."""

    results: list[str]
    accepted: list[LoggedOp]
    stopped: bool = False

    def results_json(self) -> str:
        return f"[{','.join(self.results)}]"


def run_batch(context: Context, batch: Batch, job: Job) -> Outcome:
    """Check every op, then run them in order. If this raises, the caller must undo what ran."""
    calls = _read_all(context, batch.ops, job)
    if batch.atomic:
        check_names(context, calls, job)
    results: list[str] = []
    accepted: list[LoggedOp] = []
    # A repeated question gives the same object, which is encoded once. Holding it keeps its id from being reused.
    encoded: dict[int, tuple[str, bool, object]] = {}
    try:
        for (op, arguments), document in zip(calls, batch.ops, strict=True):
            job.tick()
            result = run_op(context, op, arguments)
            if (known := encoded.get(id(result))) is None:
                fields = result.to_dict()
                known = encoded[id(result)] = to_json(fields), fields.get("ok", True), result
            text, ok, _ = known
            results.append(text)
            if not ok:
                if batch.atomic:
                    return Outcome(results, [], stopped=True)
            elif op.kind != "question":
                accepted.append(LoggedOp(document, getattr(result, "verified", True)))
    except InvalidInput as error:
        raise invalid(error, len(results)) from None
    except BackendLost:
        detail = f"the Z3 worker died while deciding op {len(results)}, so nothing was applied"
        raise unavailable("worker_lost", detail) from None
    return Outcome(results, accepted)


def _read_all(context: Context, documents: Sequence[Any], job: Job) -> list[tuple[Op, dict[str, Any]]]:
    calls = []
    try:
        for document in documents:
            job.tick()
            calls.append(read_op(context, document))
    except InvalidInput as error:
        raise invalid(error, len(calls)) from None
    return calls


def replay(context: Context, logged: Iterable[LoggedOp], job: Job) -> None:
    """Apply ops as already decided: nothing is searched for, and nothing refused."""
    for verified, run in itertools.groupby(logged, key=lambda entry: entry.verified):
        with context._solver.trusting(verified=verified):
            for entry in run:
                job.tick()
                arguments = entry.op.copy()
                OPS[arguments.pop("op")].method(context, **arguments)
