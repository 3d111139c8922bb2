"""Keeping live copies in step with the log."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from dimsolve import InvalidInput, Limits
from dimsolve.context import working_context
from dimsolve_app import metrics
from dimsolve_app.engine.batch import replay
from dimsolve_app.engine.cache import ContextCache, LiveCopy
from dimsolve_app.engine.jobs import Job, NeedsThread
from dimsolve_app.problems import Problem, context_not_found
from dimsolve_app.storage.database import DatabaseUnavailable
from dimsolve_app.storage.records import Change, Head
from dimsolve_app.storage.store import KeyTaken, Store

_HARMLESS = (NeedsThread, InvalidInput, Problem, KeyTaken, DatabaseUnavailable)


class Copies:
    def __init__(self, store: Store, cache: ContextCache, limits: Limits) -> None:
        self._store = store
        self._cache = cache
        self._limits = limits

    @contextlib.contextmanager
    def borrow(self, head: Head, job: Job) -> Iterator[LiveCopy]:
        """A copy for this job alone, at least as new as `head`."""
        copy = self._cache.take(head.id, head.log_bytes, job)
        try:
            if copy is None:
                with self._cache.building(head.id):
                    copy = self._rebuild(head.id, job)
            elif copy.stamp != head.stamp and not self._catch_up(head.id, copy, job):
                copy = self._rebuild(head.id, job)
            yield copy
        except Exception as error:
            if copy is not None and not isinstance(error, _HARMLESS):  # a bug may have left it half changed
                copy.spoiled = True
            raise
        finally:
            self._cache.give_back(head.id, copy)

    def _catch_up(self, context_id: str, copy: LiveCopy, job: Job) -> bool:
        """False if the log no longer has the change that the copy was made from."""
        job.will_block()
        _, changes = self._store.log(context_id, since=copy.version)
        if not changes or changes[0].stamp != copy.stamp:
            copy.spoiled = True
            return False
        _advance(copy, changes[1:], job)
        return True

    def _rebuild(self, context_id: str, job: Job) -> LiveCopy:
        default_min, changes = self._store.log(context_id)
        if not changes:
            raise context_not_found()
        metrics.REBUILDS.inc()
        copy = LiveCopy(working_context(default_min, self._limits), version=0, stamp="", log_bytes=0)
        _advance(copy, changes, job)
        return copy


def _advance(copy: LiveCopy, changes: Sequence[Change], job: Job) -> None:
    copy.spoiled = True  # unless the replay gets to its end
    for change in changes:
        replay(copy.context, change.logged_ops(), job)
        mark_as_of(copy, change)
    copy.spoiled = False


def mark_as_of(copy: LiveCopy, change: Change) -> None:
    copy.version, copy.stamp = change.version, change.stamp
    copy.log_bytes += len(change.ops)
