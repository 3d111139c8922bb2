"""Live copies of stored contexts.

A `Context` serves one request at a time, so a copy is lent out and given back. When one is held
for long by a hard question, the next request builds a second copy instead of waiting.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from dimsolve import Context
from dimsolve_app.engine.jobs import Job

_POLL_SECONDS = 0.005
_REPLAY_SECONDS_PER_BYTE = 2e-6
_COPIES_KEPT = 3


@dataclass(eq=False)
class LiveCopy:
    """A context as of one change. Its weight is the text it has read, which its memory grows with."""

    context: Context
    version: int
    stamp: str
    log_bytes: int
    asked_bytes: int = 0
    spoiled: bool = False  # it may differ from the log, so it is not to be used again
    used_at: float = 0

    @property
    def weight(self) -> int:
        return self.log_bytes + self.asked_bytes


@dataclass
class _Shelf:
    idle: list[LiveCopy] = field(default_factory=list)
    lent: int = 0
    building: bool = False


class ContextCache:
    """Thread-safe. The least recently used copies go first, but the latest stays whatever its size."""

    def __init__(self, most_copies: int, most_bytes: int) -> None:
        self._most_copies = most_copies
        self._most_bytes = most_bytes
        self._changed = threading.Condition(threading.Lock())
        self._shelves: dict[str, _Shelf] = {}
        self._idle: OrderedDict[LiveCopy, str] = OrderedDict()
        self._bytes = 0

    def take(self, context_id: str, log_bytes: int, job: Job) -> LiveCopy | None:
        """The newest idle copy, or None: then the caller must make one inside `building`."""
        # Waiting for as long as a rebuild would take costs at most twice the better choice.
        patience = time.monotonic() + _POLL_SECONDS + log_bytes * _REPLAY_SECONDS_PER_BYTE
        while True:
            with self._changed:
                shelf = self._shelves.get(context_id)
                if shelf and shelf.idle:
                    shelf.lent += 1
                    return self._unshelve(shelf.idle[-1])
                job.will_block()
                if shelf is None or (time.monotonic() >= patience and not shelf.building):
                    shelf = self._shelves.setdefault(context_id, _Shelf())
                    shelf.lent += 1
                    shelf.building = True
                    return None
                self._changed.wait(_POLL_SECONDS)
            job.tick()

    @contextlib.contextmanager
    def building(self, context_id: str) -> Iterator[None]:
        try:
            yield
        finally:
            with self._changed:
                self._shelves[context_id].building = False

    def give_back(self, context_id: str, copy: LiveCopy | None) -> None:
        """End what `take` began."""
        with self._changed:
            self._shelves[context_id].lent -= 1
            if copy is not None and not copy.spoiled and copy.asked_bytes <= self._most_bytes:
                self._shelve(context_id, copy)
            self._clear_if_empty(context_id)
            self._changed.notify_all()

    def add(self, context_id: str, copy: LiveCopy) -> None:
        with self._changed:
            self._shelve(context_id, copy)

    def forget(self, context_id: str) -> None:
        with self._changed:
            for copy in list(self._shelves.get(context_id, _Shelf()).idle):
                self._drop(copy)

    def forget_unused(self, seconds: float) -> None:
        """This is also how the copies of a context that another replica deleted go."""
        with self._changed:
            while self._idle and (oldest := next(iter(self._idle))).used_at < time.monotonic() - seconds:
                self._drop(oldest)

    def _shelve(self, context_id: str, copy: LiveCopy) -> None:
        idle = self._shelves.setdefault(context_id, _Shelf()).idle
        idle.append(copy)
        copy.used_at = time.monotonic()
        self._idle[copy] = context_id
        self._bytes += copy.weight
        if len(idle) > 1:
            idle.sort(key=lambda other: other.version)
            if len(idle) > _COPIES_KEPT:
                self._drop(idle[0])
        while len(self._idle) > self._most_copies or (self._bytes > self._most_bytes and len(self._idle) > 1):
            self._drop(next(iter(self._idle)))

    def _unshelve(self, copy: LiveCopy) -> LiveCopy:
        self._shelves[self._idle.pop(copy)].idle.remove(copy)
        self._bytes -= copy.weight
        return copy

    def _drop(self, copy: LiveCopy) -> None:
        context_id = self._idle[copy]
        self._unshelve(copy)
        self._clear_if_empty(context_id)

    def _clear_if_empty(self, context_id: str) -> None:
        shelf = self._shelves.get(context_id)
        if shelf and not shelf.idle and not shelf.lent:
            del self._shelves[context_id]
