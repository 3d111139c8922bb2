"""Stored contexts: finding, creating, changing and deleting them."""

from __future__ import annotations

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import dimsolve
from dimsolve import Context, InvalidInput
from dimsolve.context import working_context
from dimsolve_app.engine.batch import Batch, Outcome, logged_ops_of, replay, run_batch
from dimsolve_app.engine.cache import ContextCache, LiveCopy
from dimsolve_app.engine.copies import Copies
from dimsolve_app.engine.expiry import Expiry
from dimsolve_app.engine.jobs import Job, NeedsThread
from dimsolve_app.engine.writer import Render, Writer, new_stamp
from dimsolve_app.problems import Problem, context_not_found, invalid
from dimsolve_app.settings import Settings
from dimsolve_app.storage.database import Database, ImpatientSqlite
from dimsolve_app.storage.heads import PostgresHeads, SqliteHeads
from dimsolve_app.storage.records import Head, LoggedOp, Receipt, Reply, encode_change
from dimsolve_app.storage.store import KeyTaken, Store

_TRIAL_SECONDS = 1
_ID = re.compile("[0-9a-f]{32}")


class Origin(NamedTuple):
    """What a new context starts from."""

    default_min: int | None
    logged: Sequence[LoggedOp] = ()


class Contexts:
    """Methods that take a job block only as it allows. The others are for the event loop."""

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.limits
        self._database = Database(settings.database_url)
        impatient = ImpatientSqlite(settings.database_url) if self._database.is_sqlite else None
        self._heads = SqliteHeads(self._database, impatient) if impatient else PostgresHeads(self._database)
        self._impatient_store = Store(impatient) if impatient else None
        self._store = Store(self._database)
        self._cache = ContextCache(settings.cache_contexts, settings.cache_bytes)
        self._copies = Copies(self._store, self._cache, self._limits)
        self._writer = Writer(self._store, self._copies)
        self._next_trial = 0.0
        self.expiry = Expiry(self._store, self._cache, settings.context_idle_seconds)

    async def find(self, context_id: str, owner: str) -> Head | None:
        """The context's head as of now, if it is this owner's."""
        return self._used(await self._heads.read(context_id), owner) if _ID.fullmatch(context_id) else None

    def apply_at_once(
        self, context_id: str, owner: str, batch: Batch, render: Render, receipt: Receipt | None, job: Job
    ) -> Reply:
        """`find`, `once` and `apply`, on the event loop. After any exception, those can still be given the request.

        So a change needs a receipt. A repeat is not looked for, since it fails when its key is stored.
        """
        store = self._impatient_store
        if store is None or batch.may_change != (receipt is not None):
            raise NeedsThread
        if (head := self._used(store.head(context_id), owner)) is None:
            raise context_not_found()
        if batch.may_change:
            return self._writer.change_at_once(store, head, batch, render, receipt, job)
        return self._writer.ask(head, batch, render, job)

    async def check_database(self) -> None:
        await self._heads.read("")

    async def check_writes(self) -> None:
        """Anyone may ask, so while all is well a write is tried only now and then."""
        await self.check_database()
        if self._database.last_write_failed or time.monotonic() > self._next_trial:
            self._next_trial = time.monotonic() + _TRIAL_SECONDS
            await asyncio.to_thread(self._store.try_a_write)

    async def close(self) -> None:
        await self._heads.close()
        self._database.close()

    def listed(self, owner: str, after: str, limit: int) -> list[Head]:
        """This blocks too."""
        return self._store.heads(owner, self.expiry.horizon(), after, limit)

    def once(self, receipt: Receipt | None, action: Callable[[], Reply], job: Job) -> Reply:
        """`action`'s reply, or the one already given to the same request. `action` stores its reply with its change."""
        if receipt is None:
            return action()
        job.will_block()
        if reply := self._earlier_reply(receipt):
            return reply
        try:
            return action()
        except (KeyTaken, Problem):
            # A twin of this request may have finished meanwhile, and be the very cause of a 404, 409 or 422.
            if reply := self._earlier_reply(receipt):
                return reply
            raise

    def apply(self, head: Head | None, batch: Batch, render: Render, receipt: Receipt | None, job: Job) -> Reply:
        if head is None:
            raise context_not_found()
        if batch.may_change:
            return self._writer.change(head, batch, render, receipt, job)
        return self._writer.keep(receipt, self._writer.ask(head, batch, render, job))

    def view(self, head: Head, show: Callable[[Context, int], str], job: Job) -> Reply:
        with self._copies.borrow(head, job) as copy:
            return Reply(200, show(copy.context, copy.version).encode(errors="backslashreplace"), copy.version)

    def delete(self, head: Head | None, receipt: Receipt | None) -> Reply:
        if head is None or not self._store.delete(head.id, receipt, reply := Reply(204, b"", head.version)):
            raise context_not_found()
        self._cache.forget(head.id)
        return reply

    def new_context(self, default_min: int | None) -> Context:
        try:
            return working_context(default_min, self._limits)
        except InvalidInput as error:
            raise invalid(error) from None

    def create(
        self,
        owner: str,
        origin: Origin,
        batch: Batch,
        render: Callable[[str, int, Outcome], Reply],
        receipt: Receipt | None,
        job: Job,
    ) -> Reply:
        context = self.new_context(origin.default_min)
        replay(context, origin.logged, job)
        outcome = run_batch(context, batch, job)
        logged = [*origin.logged, *outcome.accepted]
        context_id, first = secrets.token_hex(16), encode_change(1 if logged else 0, new_stamp(), logged)
        reply = render(context_id, first.version, outcome)
        self._store.create(context_id, owner, origin.default_min, first, receipt, reply)
        asked_bytes = max(0, batch.size - len(first.ops))
        self._cache.add(context_id, LiveCopy(context, first.version, first.stamp, len(first.ops), asked_bytes))
        return reply

    def fork_of(self, context_id: str, owner: str) -> Origin:
        """The whole log, so that the fork has the checkpoints too and outlives its source."""
        default_min, changes = self._store.log(self._source(context_id, owner).id)
        if not changes:
            raise context_not_found()
        return Origin(default_min, [entry for change in changes for entry in change.logged_ops()])

    def join_of(self, context_ids: Sequence[str], owner: str, job: Job) -> Origin:
        """The join as ops. What a solver keeps of its arms may change between versions; a stored context must not."""
        heads = [self._source(context_id, owner) for context_id in dict.fromkeys(context_ids)]
        with contextlib.ExitStack() as borrowed:
            arms = [borrowed.enter_context(self._copies.borrow(head, job)).context for head in heads]
            try:
                joined = dimsolve.join(*arms)
            except InvalidInput as error:
                raise invalid(error) from None
        return Origin(joined.default_min, logged_ops_of(joined))

    def _source(self, context_id: str, owner: str) -> Head:
        head = self._store.head(context_id) if _ID.fullmatch(context_id) else None
        if head is None or not self._is_visible(head, owner):
            raise context_not_found()
        self._store.touch(context_id)
        return head

    def _used(self, head: Head | None, owner: str) -> Head | None:
        if head is None or not self._is_visible(head, owner):
            return None
        self.expiry.note_use(head)
        return head

    def _is_visible(self, head: Head, owner: str) -> bool:
        return head.owner == owner and head.used_at >= self.expiry.horizon()

    def _earlier_reply(self, receipt: Receipt) -> Reply | None:
        if (kept := self._store.kept_reply(receipt.key)) is None:
            return None
        fingerprint, reply = kept
        if fingerprint != receipt.fingerprint:
            raise Problem(422, "idempotency_key_reused", "this Idempotency-Key was already used for another request")
        return reply
