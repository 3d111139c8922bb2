"""Where each client has got to, with a live solver that follows it only when there is something to solve."""

from __future__ import annotations

import json
import threading
import time
from collections import OrderedDict

from dimsolve import Conflict, Context, InvalidInput, Limits
from dimsolve.context import working_context
from dimsolve.context.catalog import read_op
from dimsolve_app import metrics
from dimsolve_app.engine.batch import replay
from dimsolve_app.engine.jobs import Job
from dimsolve_app.problems import Problem
from dimsolve_app.storage.records import LoggedOp
from dimsolve_app.unstored.states import State

# A solver's memory is estimated from the ops that it has read. benchmarks/rest.py prints this beside the truth.
_SOLVER_BYTES = 32 * 1024
_SOLVER_BYTES_PER_OP = 3 * 1024
_SOLVER_BYTES_PER_BYTE = 10
_SOLVER_TO_HISTORY = 20  # about twice what a solver that has just replayed its history weighs
_SENT_NAME_BYTES = 150
_FIRST_WINDOW_BYTES = 8 * 1024
_LAST_WINDOW_BYTES = 512 * 1024


class Cursor:
    """One client's place. It serves one request at a time."""

    def __init__(self, empty: State, default_min: int | None, limits: Limits) -> None:
        self.state = self._empty = self._solved = empty
        self.default_min = default_min
        self.sent: set[str] = set()  # the states whose answers the client has
        self.window = _FIRST_WINDOW_BYTES
        self.used_at = 0.0
        self._limits = limits
        self._context: Context | None = None
        self._grown_bytes = 0

    @property
    def weight(self) -> int:
        solver = 0 if self._context is None else _SOLVER_BYTES + self._grown_bytes
        return self.state.weight + _SENT_NAME_BYTES * (len(self.sent) + 1) + solver

    def widen_window(self) -> None:
        """A client that comes back for more is recompiling. One that is not has been sent little."""
        self.window = min(4 * self.window, _LAST_WINDOW_BYTES)

    def context_at(self, state: State, job: Job) -> Context:
        """The solver, moved to `state`: back to a checkpoint if it has to be, and then forward."""
        if self._context is not None and self._solved.name != state.name:
            self._rewind(self._context, self._solved.shared_with(state))
        if self._context is None:
            self._context, self._solved = working_context(self.default_min, self._limits), self._empty
        for link in state.since(self._solved):
            _replay(self._context, link, job)
            self.moved(link, 1, len(link.op))
        return self._context

    def moved(self, state: State, ops: int, text_bytes: int) -> None:
        """Ops have run on the solver, which is now in `state`."""
        self._solved = state
        self._grown_bytes += _SOLVER_BYTES_PER_OP * ops + _SOLVER_BYTES_PER_BYTE * text_bytes

    def drop_solver(self) -> None:
        self._context, self._grown_bytes = None, 0

    def shrink(self) -> None:
        """Let go of what questions have piled up, once that outweighs the history: rebuilding then stays linear."""
        if self._grown_bytes > _SOLVER_BYTES + _SOLVER_TO_HISTORY * self.state.weight:
            self.drop_solver()
            self.sent = {self.state.name}

    def _rewind(self, context: Context, shared: State) -> None:
        while self._solved.depth > shared.depth:
            if (checkpoint := self._solved.checkpoint) is None:
                return self.drop_solver()
            context.restore(checkpoint.name)
            context.release(checkpoint.name)
            self._solved = checkpoint.before


def _replay(context: Context, link: State, job: Job) -> None:
    document = json.loads(link.op)
    try:
        read_op(context, document)  # a history comes from the client, so it is held to the limits of any op
        replay(context, [LoggedOp(document, link.verified)], job)
    except (InvalidInput, Conflict) as error:
        raise Problem(422, "invalid_history", f"an op in 'replay' cannot have been accepted: {error}") from None
    metrics.OPS_REPLAYED.inc()


class CursorCache:
    """Thread-safe. The least recently used cursors go first, but the latest stays whatever its size."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._at: dict[tuple[str, str], list[Cursor]] = {}  # several clients may be in one state
        self._idle: OrderedDict[Cursor, tuple[tuple[str, str], int]] = OrderedDict()
        self.bytes = 0

    def take(self, owner: str, state: str) -> Cursor | None:
        with self._lock:
            cursors = self._at.get((owner, state))
            return self._remove(cursors[-1]) if cursors else None

    def put(self, owner: str, cursor: Cursor) -> None:
        if cursor.weight > self._most_bytes:
            cursor.shrink()
        place, weight = (owner, cursor.state.name), cursor.weight
        cursor.used_at = time.monotonic()
        with self._lock:
            self._at.setdefault(place, []).append(cursor)
            self._idle[cursor] = place, weight
            self.bytes += weight
            while self.bytes > self._most_bytes and len(self._idle) > 1:
                self._remove(next(iter(self._idle)))

    def forget_unused(self, seconds: float) -> None:
        with self._lock:
            while self._idle and (oldest := next(iter(self._idle))).used_at < time.monotonic() - seconds:
                self._remove(oldest)

    def _remove(self, cursor: Cursor) -> Cursor:
        place, weight = self._idle.pop(cursor)
        self.bytes -= weight
        cursors = self._at[place]
        del cursors[-1 if cursors[-1] is cursor else 0]
        if not cursors:
            del self._at[place]
        return cursor
