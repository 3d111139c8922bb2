"""Z3, in worker processes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from dimsolve.decide.runtime import BackendLost, SmtQuery, SmtReply
from dimsolve_app.workers.pool import WorkerLost, WorkerPool, WorkerTimeout

_TARGET = "dimsolve.decide.search.z3_backend:run"
_EXPRESS_SECONDS = 0.05
_GRACE_SECONDS = 1  # Z3 gets this long to honour its own timeout before it is killed


class SmtWorkers:
    """`size` workers for any query, and an express one so that quick queries never queue behind hard ones.

    A reply depends on the query alone, so a short try that runs out of time changes no answer.
    """

    def __init__(self, size: int, memory_bytes: int) -> None:
        self._general = WorkerPool("z3", _TARGET, size, memory_bytes)
        self._express = WorkerPool("z3", _TARGET, 1, memory_bytes)

    def start(self) -> None:
        self._general.keep_one_spare()

    def run(self, query: SmtQuery, on_wait: Callable[[], None]) -> SmtReply:
        def wait() -> None:
            on_wait()
            (self._express if self._general.is_full else self._general).keep_one_spare()

        if self._general.is_full:
            reply = _ask(self._express, dataclasses.replace(query, seconds=min(query.seconds, _EXPRESS_SECONDS)), wait)
            if reply.status != "deadline":
                return reply
        return _ask(self._general, query, wait)

    def close(self) -> None:
        self._general.close()
        self._express.close()


def _ask(pool: WorkerPool, query: SmtQuery, on_wait: Callable[[], None]) -> SmtReply:
    try:
        reply: SmtReply = pool.call(query, query.seconds + _GRACE_SECONDS, on_wait)
    except WorkerTimeout:
        return SmtReply("deadline")
    except WorkerLost:
        raise BackendLost from None
    return reply
