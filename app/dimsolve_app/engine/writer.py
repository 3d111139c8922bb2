"""Applying a batch to a stored context.

The batch runs on a live copy with no lock held in the database, since it may take long. Its accepted
ops are then appended on the condition that the log has not moved. A writer that loses that race
undoes its batch, reserves the next write, catches up and runs the batch again.
"""

from __future__ import annotations

import contextlib
import random
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator

from dimsolve.context import solver_of
from dimsolve_app import metrics
from dimsolve_app.engine.batch import Batch, Outcome, run_batch
from dimsolve_app.engine.cache import LiveCopy
from dimsolve_app.engine.copies import Copies, mark_as_of
from dimsolve_app.engine.jobs import Job, NeedsThread
from dimsolve_app.problems import Problem, context_not_found
from dimsolve_app.storage.records import Head, Receipt, Reply, encode_change
from dimsolve_app.storage.store import Store

Render = Callable[[int, Outcome], str]

_POLL_SECONDS = 0.01
_LEAST_RESERVATION_SECONDS = 0.1


class _Undo(Exception):
    """Raised to undo a batch. `reply` is None when it lost a race and is to be run again."""

    def __init__(self, reply: Reply | None) -> None:
        self.reply = reply


def new_stamp() -> str:
    return secrets.token_hex(8)


class Writer:
    def __init__(self, store: Store, copies: Copies) -> None:
        self._store = store
        self._copies = copies
        self._turns: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def ask(self, head: Head, batch: Batch, render: Render, job: Job) -> Reply:
        """Answer a batch that has only questions."""
        with self._copies.borrow(head, job) as copy:
            _check_version(copy, batch)
            copy.asked_bytes += batch.size
            return _reply(copy.version, run_batch(copy.context, batch, job), render)

    def change(self, head: Head, batch: Batch, render: Render, receipt: Receipt | None, job: Job) -> Reply:
        """Apply a batch that has facts or scope ops. If it leaves any, they and the reply are stored together."""
        job.will_block()
        context_id, writer = head.id, new_stamp()
        with self._turn(context_id, job), contextlib.ExitStack() as reservations:
            while True:
                started = time.monotonic()
                with self._copies.borrow(head, job) as copy:
                    try:
                        reply = _try(self._store, context_id, copy, batch, render, writer, receipt, job)
                        reservations.pop_all()  # the append ended them
                        return reply
                    except _Undo as undone:
                        if undone.reply is not None:
                            return self.keep(receipt, undone.reply)
                metrics.WRITE_RACES.inc()
                self._reserve(context_id, writer, _LEAST_RESERVATION_SECONDS + 2 * (time.monotonic() - started), job)
                reservations.callback(self._store.reserve, context_id, writer, seconds=0)
                head = self._head(context_id)

    def change_at_once(
        self, store: Store, head: Head, batch: Batch, render: Render, receipt: Receipt | None, job: Job
    ) -> Reply:
        """One try of `change`, through a store that waits for nobody. It leaves a refusal or a lost race to that."""
        with self._copies.borrow(head, job) as copy:
            try:
                return _try(store, head.id, copy, batch, render, new_stamp(), receipt, job)
            except _Undo:
                raise NeedsThread from None

    def keep(self, receipt: Receipt | None, reply: Reply) -> Reply:
        """Store the reply to a request that changed nothing."""
        if receipt is not None:
            self._store.keep_reply(receipt, reply)
        return reply

    def _head(self, context_id: str) -> Head:
        if (head := self._store.head(context_id)) is None:
            raise context_not_found()
        return head

    def _reserve(self, context_id: str, writer: str, seconds: float, job: Job) -> None:
        while not self._store.reserve(context_id, writer, seconds):
            self._head(context_id)
            time.sleep(random.uniform(0, _POLL_SECONDS))
            job.tick()

    @contextlib.contextmanager
    def _turn(self, context_id: str, job: Job) -> Iterator[None]:
        """Writers in one process take turns, which saves them from racing. The database decides among processes."""
        with self._turns_lock:
            turn = self._turns.setdefault(context_id, threading.Lock())
        while not turn.acquire(timeout=1):
            job.tick()
        try:
            yield
        finally:
            turn.release()


def _try(
    store: Store,
    context_id: str,
    copy: LiveCopy,
    batch: Batch,
    render: Render,
    writer: str,
    receipt: Receipt | None,
    job: Job,
) -> Reply:
    _check_version(copy, batch)
    copy.asked_bytes += batch.size
    with solver_of(copy.context).atomic():
        outcome = run_batch(copy.context, batch, job)
        if not outcome.accepted:
            raise _Undo(_reply(copy.version, outcome, render))
        change = encode_change(copy.version + 1, new_stamp(), outcome.accepted)
        reply = _reply(change.version, outcome, render)
        job.will_store()
        if not store.append(context_id, copy.stamp, change, writer, receipt, reply):
            raise _Undo(None)
    mark_as_of(copy, change)
    copy.asked_bytes -= min(batch.size, len(change.ops))  # now counted as log
    return reply


def _check_version(copy: LiveCopy, batch: Batch) -> None:
    if batch.if_version not in (None, copy.version):
        detail = f"if_version is {batch.if_version}, but the context is at version {copy.version}"
        raise Problem(409, "version_mismatch", detail, version=copy.version)


def _reply(version: int, outcome: Outcome, render: Render) -> Reply:
    return Reply(200, render(version, outcome).encode(), version)
