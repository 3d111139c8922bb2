"""Op methods that only queue, so that many ops run as one batch, here or on a service."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from dimsolve.context.catalog import Op
from dimsolve.context.wire import Json, conflict, is_conflict, outcome, was_undone, with_op_methods
from dimsolve.errors import DimsolveError


class Pending:
    """The result of an op in a batch, to be read once the batch has run."""

    def __init__(self, op: Json) -> None:
        self._op = op
        self._result: Json | None = None

    def result(self) -> Any:
        """What the op's method on a context returns. Raises `Conflict` if this op was refused."""
        if self._result is None:
            raise DimsolveError("this op has no result: its batch was not sent yet, failed or was undone")
        return outcome(self._op, self._result)

    def __bool__(self) -> bool:
        raise TypeError("a pending result is neither true nor false; call .result() once the batch is sent")


@with_op_methods
class Batch:
    """Has a context's op methods, but each only queues its op and returns a `Pending`."""

    def __init__(self) -> None:
        self._queued: list[Pending] | None = []

    if TYPE_CHECKING:

        def __getattr__(self, op: str) -> Callable[..., Pending]: ...

    def _submit(self, op: Op, text: str) -> Pending:
        if self._queued is None:
            raise DimsolveError(f"{op.name} came too late: the batch's `with` block has ended")
        self._queued.append(Pending(json.loads(text)))
        return self._queued[-1]


@contextlib.contextmanager
def queueing(run: Callable[[list[Json]], list[Json]], atomic: bool) -> Iterator[Batch]:
    """A block whose queued ops go to `run` at its end. The first conflict is raised, so that none passes in silence."""
    batch = Batch()
    try:
        yield batch
    finally:
        queued, batch._queued = batch._queued or [], None
    results = run([pending._op for pending in queued])
    answered = list(zip(queued, results, strict=False))  # an atomic batch ends at its conflict
    if was_undone(results, atomic):
        answered = refused = answered[-1:]
    else:
        refused = [(pending, result) for pending, result in answered if is_conflict(pending._op, result)]
    for pending, result in answered:
        pending._result = result
    if refused:
        pending, result = refused[0]
        raise conflict(pending._op, result)
