"""Letting idle contexts, old replies and unused copies go."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from dimsolve_app.engine.cache import ContextCache
from dimsolve_app.logs import logger
from dimsolve_app.storage.database import DatabaseUnavailable
from dimsolve_app.storage.records import Head
from dimsolve_app.storage.store import Store

_SWEEP_SECONDS = 60.0
_COPY_IDLE_SECONDS = 15 * 60


class Expiry:
    """A question should not cost a write, so use is recorded only once it is stale by a tenth of the idle time.

    A context therefore lasts for the idle time after its last use, and at most a tenth longer.
    """

    def __init__(self, store: Store, cache: ContextCache, idle_seconds: float) -> None:
        self._store = store
        self._cache = cache
        self._idle_seconds = idle_seconds
        self._slack = min(idle_seconds / 10, 3600) if idle_seconds else 3600
        self._touching: set[str] = set()

    def horizon(self) -> float:
        """A context whose last recorded use is earlier has expired."""
        return time.time() - self._idle_seconds - self._slack if self._idle_seconds else 0

    def note_use(self, head: Head) -> None:
        """Call on the event loop. The write happens in the background."""
        if time.time() - head.used_at > self._slack and head.id not in self._touching:
            self._touching.add(head.id)
            asyncio.get_running_loop().run_in_executor(None, self._touch, head.id)

    async def sweep_for_ever(self, *also_forget: Callable[[float], None]) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._idle_seconds or _SWEEP_SECONDS))
            await asyncio.to_thread(self._sweep, [self._cache.forget_unused, *also_forget])

    def _touch(self, context_id: str) -> None:
        try:
            self._store.touch(context_id)
        except DatabaseUnavailable as error:
            logger.warning("could not record the use of a context: %s", error)
        finally:
            self._touching.discard(context_id)

    def _sweep(self, forgetters: list[Callable[[float], None]]) -> None:
        for forget_unused in forgetters:
            forget_unused(_COPY_IDLE_SECONDS)
        try:
            self._store.sweep(self.horizon() or None)
        except DatabaseUnavailable as error:
            logger.warning("could not delete expired contexts: %s", error)
