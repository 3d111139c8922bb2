"""Where a request's work runs.

Most questions take microseconds, less than a hop to a thread. So work is first tried on the event
loop, and is abandoned and started again on a thread as soon as it would block or has run for a few
milliseconds. Each such job has a thread of its own, so none queues behind another's waiting. One
that goes on computing takes turns with the others, a slice at a time.
"""

from __future__ import annotations

import asyncio
import collections
import contextvars
import gc
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dimsolve.decide.runtime import RUNTIME, Runtime, SmtQuery, SmtReply
from dimsolve_app import metrics
from dimsolve_app.engine.turns import Turns
from dimsolve_app.problems import client_gone, unavailable
from dimsolve_app.settings import Settings
from dimsolve_app.workers.smt import SmtWorkers

_Answer = TypeVar("_Answer")

_INLINE_SECONDS = 0.004
INLINE_BYTES = 4096  # parsing cannot be interrupted, and this much takes about as long
_SMALL_BYTES = 64 * 1024
_SLICE_SECONDS = 0.01
_LONG_SECONDS = 0.25
_YOUNG_COLLECTIONS_PER_FULL = 300


class NeedsThread(Exception):
    """Ends a try on the event loop."""


class Job:
    """One try at a request's work, on the event loop."""

    def __init__(self, settings: Settings, may_store: bool = False) -> None:
        self.settings = settings
        self._may_store = may_store
        self.lost_smt_answer = False  # Z3 ran out of time or died, so a result may be weaker than it could be
        self.decided: collections.defaultdict[str, int] = collections.defaultdict(int)
        self._next_look = time.monotonic() + _INLINE_SECONDS
        self._cpu_mark = 0.0

    def will_block(self) -> None:
        """Call before anything that waits or has an effect: work on the loop ends here, to be redone on a thread."""
        raise NeedsThread

    def will_store(self) -> None:
        """As `will_block`, before a write to the database."""
        if not self._may_store:
            self.will_block()

    def tick(self) -> None:
        """Call often while computing or waiting. It raises when the job is to end."""
        if time.monotonic() >= self._next_look:
            self._look()

    def waiting(self) -> Callable[[], None]:
        """Begin a wait for a worker process. The result is to be called as the wait goes on."""
        raise NeedsThread

    def run_smt(self, query: SmtQuery) -> SmtReply:
        raise NeedsThread

    def _look(self) -> None:
        """By CPU time, so that a busy machine does not make easy work look hard."""
        if time.thread_time() - self._cpu_mark >= _INLINE_SECONDS:
            raise NeedsThread

    def _on_decided(self, step: str) -> None:
        self.decided[step] += 1
        if time.monotonic() >= self._next_look:
            self._look()

    def perform(self, work: Callable[[Job], _Answer]) -> _Answer:
        self._cpu_mark = time.thread_time()
        token = RUNTIME.set(Runtime(self.run_smt, self.settings.op_seconds, self.tick, self._on_decided))
        try:
            answer = work(self)
        finally:
            RUNTIME.reset(token)
        metrics.count_decisions(self.decided)
        return answer


class _Load:
    """The jobs that have run long.

    A full garbage collection stops every request, and a large batch would set off one after
    another as its heap grows. So they are spaced out while any long job runs.
    """

    def __init__(self, most_long: int) -> None:
        self._most_long = most_long
        self._usual_thresholds = gc.get_threshold()
        self._lock = threading.Lock()
        self._long: set[Job] = set()

    def admit(self, job: Job) -> None:
        with self._lock:
            if job not in self._long and len(self._long) >= self._most_long:
                raise unavailable("overloaded", f"{self._most_long} long requests are already running")
            self._long.add(job)
            gc.set_threshold(*self._usual_thresholds[:2], _YOUNG_COLLECTIONS_PER_FULL)

    def dismiss(self, job: Job) -> None:
        with self._lock:
            self._long.discard(job)
            if not self._long:
                gc.set_threshold(*self._usual_thresholds)


class _ThreadJob(Job):
    def __init__(self, settings: Settings, smt: SmtWorkers, load: _Load, turns: Turns) -> None:
        super().__init__(settings)
        self.abandoned = False
        self._smt = smt
        self._load = load
        self._turns = turns
        self._started = time.monotonic()
        self._worked = 0.0

    def will_block(self) -> None:
        self._turns.leave(self)

    def waiting(self) -> Callable[[], None]:
        self.will_block()
        since = time.monotonic()

        def on_wait() -> None:
            nonlocal since
            now = time.monotonic()
            self._add_work(now - since)
            since = now
            self.tick()
            self.will_block()

        return on_wait

    def run_smt(self, query: SmtQuery) -> SmtReply:
        answered = False
        try:
            reply = self._smt.run(query, self.waiting())
            answered = reply.status != "deadline"
            return reply
        finally:
            self.lost_smt_answer |= not answered

    def perform(self, work: Callable[[Job], _Answer]) -> _Answer:
        try:
            return super().perform(work)
        finally:
            self._turns.leave(self)
            self._load.dismiss(self)

    def _look(self) -> None:
        if self.abandoned:
            raise client_gone()
        if time.monotonic() - self._started > (seconds := self.settings.request_seconds):
            raise unavailable("deadline", f"the request was given up after {seconds:g} s, and applied nothing")
        if (computed := time.thread_time() - self._cpu_mark) >= _SLICE_SECONDS:
            self._add_work(computed)
            self._turns.wait(self)
            self._cpu_mark = time.thread_time()
        self._next_look = time.monotonic() + _SLICE_SECONDS

    def _add_work(self, seconds: float) -> None:
        self._worked += seconds
        if self._worked > _LONG_SECONDS:
            self._load.admit(self)


class Jobs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._smt = SmtWorkers(settings.z3_workers, settings.z3_memory_bytes)
        self._threads = ThreadPoolExecutor(settings.max_requests, "job")
        self._load = _Load(settings.max_long_requests)
        self._turns = Turns()
        self._running: dict[_ThreadJob, int] = {}
        self._smt.start()

    async def run(self, work: Callable[[Job], _Answer], size: int, hangup: Callable[[], Awaitable[object]]) -> _Answer:
        """`work`'s answer. It may be started twice. `size` is its input's; `hangup` ends if the client leaves."""
        if size <= INLINE_BYTES:
            try:
                return Job(self._settings).perform(work)
            except NeedsThread:
                pass
        return await self.run_on_thread(work, hangup, size)

    async def run_on_thread(
        self, work: Callable[[Job], _Answer], hangup: Callable[[], Awaitable[object]], size: int = 0
    ) -> _Answer:
        self._refuse_if_full(size)
        job = _ThreadJob(self._settings, self._smt, self._load, self._turns)
        self._running[job] = size
        watcher = asyncio.create_task(_abandon_after(hangup, job))
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, contextvars.copy_context().run, job.perform, work
            )
        finally:
            job.abandoned = True  # matters when shutdown cancels the request
            watcher.cancel()
            del self._running[job]

    def close(self) -> None:
        for job in self._running:
            job.abandoned = True
        self._threads.shutdown(wait=False)
        self._smt.close()

    def _refuse_if_full(self, size: int) -> None:
        """A parsed body takes many times its size, so large ones are limited in total too. One alone always runs."""
        if len(self._running) >= self._settings.max_requests:
            raise unavailable("overloaded", f"{len(self._running)} requests are already running")
        held = sum(self._running.values()) if size > _SMALL_BYTES else 0
        if held > _SMALL_BYTES and held + size > self._settings.max_running_bytes:
            raise unavailable("overloaded", f"requests of {held:,} bytes in all are already running")


async def _abandon_after(hangup: Callable[[], Awaitable[object]], job: _ThreadJob) -> None:
    await hangup()
    job.abandoned = True
