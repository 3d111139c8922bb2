"""Running a caller's ops on a context, and replaying logged ones."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from dimsolve import Context, InvalidInput
from dimsolve.context import solver_of
from dimsolve.context.catalog import OPS, Op, read_op, run_op
from dimsolve.context.running import check_names
from dimsolve.decide.runtime import BackendLost
from dimsolve.results import Done
from dimsolve_app.engine.jobs import Job
from dimsolve_app.logs import log_hard_op
from dimsolve_app.problems import invalid, unavailable
from dimsolve_app.storage.records import LoggedOp

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_CHANGING = frozenset(name for name, op in OPS.items() if op.kind != "question")


class Batch:
    """Ops as they arrived, not yet checked."""

    def __init__(self, ops: Sequence[Any], size: int, atomic: bool = False, if_version: int | None = None) -> None:
        self.ops = ops
        self.size = size
        self.atomic = atomic
        self.if_version = if_version
        self.may_change = any(
            type(op) is dict and type(name := op.get("op")) is str and name in _CHANGING for op in ops
        )


class Outcome(NamedTuple):
    """`results` are JSON. `stopped`: a conflict ended an atomic batch, which the caller must undo."""

    results: list[str]
    accepted: list[LoggedOp]
    stopped: bool = False

    def results_json(self) -> str:
        return f"[{','.join(self.results)}]"


class Answer(NamedTuple):
    """A result as JSON, and what the service itself reads in it."""

    text: str
    ok: bool = True
    verified: bool = True
    unknown_because: str | None = None


SCOPE_DONE = Answer(to_json(Done().to_dict()))


class Performer:
    """Runs the ops of one batch. `cut_short` is set once the clock has had a say in an answer."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.cut_short = False
        # A repeated question gives the same object, which is encoded once. Holding it keeps its id from being reused.
        self._encoded: dict[int, tuple[Answer, object]] = {}

    def perform(self, context: Context, op: Op, arguments: dict[str, Any], document: dict[str, Any]) -> Answer:
        job, started = self.job, time.monotonic()
        try:
            result = run_op(context, op, arguments)
        finally:
            seconds = time.monotonic() - started
            self.cut_short |= seconds >= job.settings.op_seconds or job.lost_smt_answer
        if (known := self._encoded.get(id(result))) is None:
            known = self._encoded[id(result)] = _answer(result.to_dict()), result
        answer = known[0]
        self.cut_short |= answer.unknown_because == "deadline"
        if answer.unknown_because or seconds >= job.settings.slow_seconds:
            job.will_block()  # so that a try on the event loop and its repeat do not both log it
            log_hard_op(to_json(document), answer.unknown_because, seconds)
        return answer


def _answer(fields: dict[str, Any]) -> Answer:
    reason = fields.get("reason") if fields.get("verdict") == "unknown" else None
    return Answer(to_json(fields), fields.get("ok", True), fields.get("verified", True), reason)


def run_batch(context: Context, batch: Batch, job: Job, performer: Performer | None = None) -> Outcome:
    """Check every op, then run them in order. If this raises, the caller must undo what ran."""
    calls = _read_all(context, batch.ops, job)
    if batch.atomic:
        try:
            check_names(context, calls)
        except InvalidInput as error:
            raise invalid(error, error.op_index) from None
    perform = (performer or Performer(job)).perform
    results: list[str] = []
    accepted: list[LoggedOp] = []
    try:
        for (op, arguments), document in zip(calls, batch.ops, strict=True):
            job.tick()
            answer = perform(context, op, arguments, document)
            results.append(answer.text)
            if not answer.ok:
                if batch.atomic:
                    return Outcome(results, [], stopped=True)
            elif op.kind != "question":
                accepted.append(LoggedOp(document, answer.verified))
    except InvalidInput as error:
        raise invalid(error, len(results)) from None
    except BackendLost:
        detail = f"the Z3 worker died while deciding op {len(results)}, so nothing was applied"
        raise unavailable("worker_lost", detail) from None
    return Outcome(results, accepted)


def logged_ops_of(context: Context) -> list[LoggedOp]:
    """A history that rebuilds the context."""
    verified = solver_of(context).is_verified
    return [LoggedOp(op, verified) for op in context.export(context.default_min)]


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
        with solver_of(context).trusting(verified=verified):
            for entry in run:
                job.tick()
                arguments = entry.op.copy()
                OPS[arguments.pop("op")].method(context, **arguments)
