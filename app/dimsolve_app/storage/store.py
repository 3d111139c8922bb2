"""Every query and transaction. Each call blocks for as long as its database does."""

from __future__ import annotations

import json
import secrets
import time
from typing import Any

from sqlalchemy import ClauseElement, Column, Table, bindparam, delete, insert, or_, select, update

from dimsolve_app.storage.database import Database, DuplicateKey, Session
from dimsolve_app.storage.records import Change, Head, Receipt, Reply
from dimsolve_app.storage.tables import changes, contexts, replies

_SWEEP_ROWS = 100  # per transaction, so that writers are not kept waiting
_PROBE_BYTES = 32 * 1024  # more than a usual change, since a full disk may have room left for a page or two


def _insert(table: Table) -> ClauseElement:
    return insert(table).values({column: bindparam(column.name) for column in table.c if not column.server_default})


def _sweep(key: Column[Any], moment: Column[Any]) -> ClauseElement:
    is_old = moment < bindparam("before")
    return delete(key.table).where(key.in_(select(key).where(is_old).limit(_SWEEP_ROWS).correlate(None)), is_old)


_IS_THIS = contexts.c.id == bindparam("context")
_IS_OPEN_TO_WRITER = or_(contexts.c.reserved_by == bindparam("writer"), contexts.c.reserved_until < bindparam("now"))
_HEADS = select(*(contexts.c[name] for name in Head._fields))

HEAD_QUERY = _HEADS.where(_IS_THIS)
_OWNED_QUERY = (
    _HEADS.where(contexts.c.owner == bindparam("owner"), contexts.c.used_at >= bindparam("since"))
    .where(contexts.c.id > bindparam("after"))
    .order_by(contexts.c.id)
    .limit(bindparam("limit"))
)
_LOG_QUERY = (
    select(contexts.c.default_min, *(changes.c[name] for name in Change._fields))
    .join_from(contexts, changes)
    .where(_IS_THIS, changes.c.version >= bindparam("since"))
    .order_by(changes.c.version)
)
_REPLY_QUERY = select(replies.c.fingerprint, *(replies.c[name] for name in Reply._fields)).where(
    replies.c.key == bindparam("key")
)
_ADD_CONTEXT, _ADD_CHANGE, _ADD_REPLY = map(_insert, (contexts, changes, replies))
_ADVANCE = (
    update(contexts)
    .where(_IS_THIS, contexts.c.stamp == bindparam("after"), _IS_OPEN_TO_WRITER)
    .values(version=bindparam("new_version"), stamp=bindparam("new_stamp"), used_at=bindparam("now"))
    .values(log_bytes=contexts.c.log_bytes + bindparam("added"), reserved_until=0)
)
_RESERVE = (
    update(contexts)
    .where(_IS_THIS, _IS_OPEN_TO_WRITER)
    .values(reserved_by=bindparam("writer"), reserved_until=bindparam("until"))
)
_TOUCH = update(contexts).where(_IS_THIS).values(used_at=bindparam("now"))
_DELETE_CONTEXT = delete(contexts).where(_IS_THIS)
_DELETE_REPLY = delete(replies).where(replies.c.key == bindparam("key"))
_SWEEP_CONTEXTS = _sweep(contexts.c.id, contexts.c.used_at)
_SWEEP_REPLIES = _sweep(replies.c.key, replies.c.expires_at)


class KeyTaken(Exception):
    """Another request committed first with the same idempotency key. This one stored nothing."""


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._probe = Receipt(secrets.token_hex(32), fingerprint="", keep_seconds=0)

    def head(self, context_id: str) -> Head | None:
        rows = self._database.read(HEAD_QUERY, context=context_id)
        return Head(*rows[0]) if rows else None

    def heads(self, owner: str, used_since: float, after: str, limit: int) -> list[Head]:
        """An owner's contexts with an id above `after`, in order."""
        rows = self._database.read(_OWNED_QUERY, owner=owner, since=used_since, after=after, limit=limit)
        return [Head(*row) for row in rows]

    def log(self, context_id: str, since: int = 0) -> tuple[int | None, list[Change]]:
        """The context's `default_min`, and its changes from version `since` on. A missing context has none."""
        rows = self._database.read(_LOG_QUERY, context=context_id, since=since)
        return json.loads(rows[0][0]) if rows else None, [Change(*row[1:]) for row in rows]

    def create(
        self, context_id: str, owner: str, default_min: int | None, first: Change, receipt: Receipt | None, reply: Reply
    ) -> None:
        head = Head(context_id, owner, first.version, first.stamp, len(first.ops), time.time())
        with self._database.writing() as session:
            _keep_reply(session, receipt, reply)
            session.change(_ADD_CONTEXT, default_min=json.dumps(default_min), **head._asdict())
            session.change(_ADD_CHANGE, context_id=context_id, **first._asdict())

    def append(
        self, context_id: str, after: str, change: Change, writer: str, receipt: Receipt | None, reply: Reply
    ) -> bool:
        """Add a change if `after` is still the last stamp and no other writer has reserved the write."""
        head = {"new_version": change.version, "new_stamp": change.stamp, "added": len(change.ops)}
        with self._database.writing() as session:
            if not session.change(_ADVANCE, context=context_id, after=after, writer=writer, now=time.time(), **head):
                return False
            session.change(_ADD_CHANGE, context_id=context_id, **change._asdict())
            _keep_reply(session, receipt, reply)
        return True

    def reserve(self, context_id: str, writer: str, seconds: float) -> bool:
        """Keep other writers out for a time. It serves fairness alone: `append` is safe whatever the clocks say."""
        with self._database.writing() as session:
            now = time.time()
            return bool(session.change(_RESERVE, context=context_id, writer=writer, now=now, until=now + seconds))

    def delete(self, context_id: str, receipt: Receipt | None, reply: Reply) -> bool:
        with self._database.writing() as session:
            if not session.change(_DELETE_CONTEXT, context=context_id):
                return False
            _keep_reply(session, receipt, reply)
        return True

    def touch(self, context_id: str) -> None:
        with self._database.writing() as session:
            session.change(_TOUCH, context=context_id, now=time.time())

    def keep_reply(self, receipt: Receipt, reply: Reply) -> None:
        with self._database.writing() as session:
            _keep_reply(session, receipt, reply)

    def kept_reply(self, key: str) -> tuple[str, Reply] | None:
        """The fingerprint of the request that first used this key, and its reply."""
        rows = self._database.read(_REPLY_QUERY, key=key)
        return (rows[0][0], Reply(*rows[0][1:])) if rows else None

    def try_a_write(self) -> None:
        """Only a write shows that writes work. It is a reply that has already expired, so the sweep removes it."""
        with self._database.writing() as session:
            session.change(_DELETE_REPLY, key=self._probe.key)
            _keep_reply(session, self._probe, Reply(200, secrets.token_bytes(_PROBE_BYTES)))

    def sweep(self, idle_since: float | None) -> None:
        """Delete the replies that have expired, and the contexts not used since `idle_since`."""
        self._delete_all(_SWEEP_REPLIES, time.time())
        if idle_since is not None:
            self._delete_all(_SWEEP_CONTEXTS, idle_since)

    def _delete_all(self, some: ClauseElement, before: float) -> None:
        while True:
            with self._database.writing() as session:
                if not session.change(some, before=before):
                    return


def _keep_reply(session: Session, receipt: Receipt | None, reply: Reply) -> None:
    if receipt is None:
        return
    row = {"key": receipt.key, "fingerprint": receipt.fingerprint, "expires_at": time.time() + receipt.keep_seconds}
    try:
        session.change(_ADD_REPLY, **row, **reply._asdict())
    except DuplicateKey:
        raise KeyTaken from None
