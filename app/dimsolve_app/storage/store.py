"""Every query and transaction. Each call blocks, so none is made on the event loop."""

from __future__ import annotations

import json
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exc, insert, or_, select, update

from dimsolve_app.storage.database import Database
from dimsolve_app.storage.records import Change, Head, Receipt, Reply
from dimsolve_app.storage.tables import changes, contexts, replies

_HEADS = select(*(contexts.c[name] for name in Head._fields))
HEAD_QUERY = _HEADS.where(contexts.c.id == bindparam("id"))

_LOG_QUERY = (
    select(contexts.c.default_min, *(changes.c[name] for name in Change._fields))
    .join_from(contexts, changes)
    .where(contexts.c.id == bindparam("id"), changes.c.version >= bindparam("since"))
    .order_by(changes.c.version)
)
_SWEEP_ROWS = 100  # per transaction, so that writers are not kept waiting


class KeyTaken(Exception):
    """Another request committed first with the same idempotency key. This one stored nothing."""


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database

    def head(self, context_id: str) -> Head | None:
        with self._database.reading() as connection:
            row = connection.execute(HEAD_QUERY, {"id": context_id}).first()
        return None if row is None else Head(*row)

    def heads(self, owner: str, used_since: float, after: str, limit: int) -> list[Head]:
        """An owner's contexts with an id above `after`, in order."""
        wanted = contexts.c.owner == owner, contexts.c.used_at >= used_since, contexts.c.id > after
        with self._database.reading() as connection:
            return [Head(*row) for row in connection.execute(_HEADS.where(*wanted).order_by("id").limit(limit))]

    def log(self, context_id: str, since: int = 0) -> tuple[int | None, list[Change]]:
        """The context's `default_min`, and its changes from version `since` on. A missing context has none."""
        with self._database.reading() as connection:
            rows = connection.execute(_LOG_QUERY, {"id": context_id, "since": since}).all()
        return json.loads(rows[0].default_min) if rows else None, [Change(*row[1:]) for row in rows]

    def create(
        self, context_id: str, owner: str, default_min: int | None, first: Change, receipt: Receipt | None, reply: Reply
    ) -> None:
        row = {"id": context_id, "owner": owner, "default_min": json.dumps(default_min), "log_bytes": len(first.ops)}
        with self._database.writing() as connection:
            _keep_reply(connection, receipt, reply)
            connection.execute(insert(contexts), row | _head_after(first))
            connection.execute(insert(changes), {"context_id": context_id, **first._asdict()})

    def append(
        self, context_id: str, after: str, change: Change, writer: str, receipt: Receipt | None, reply: Reply
    ) -> bool:
        """Add a change if `after` is still the last stamp and no other writer has reserved the write."""
        advance = (
            update(contexts)
            .where(contexts.c.id == context_id, contexts.c.stamp == after, _open_to(writer))
            .values(**_head_after(change), log_bytes=contexts.c.log_bytes + len(change.ops), reserved_until=0)
        )
        with self._database.writing() as connection:
            if not connection.execute(advance).rowcount:
                return False
            connection.execute(insert(changes), {"context_id": context_id, **change._asdict()})
            _keep_reply(connection, receipt, reply)
        return True

    def reserve(self, context_id: str, writer: str, seconds: float) -> bool:
        """Keep other writers out for a time. It serves fairness alone: `append` is safe whatever the clocks say."""
        claim = update(contexts).where(contexts.c.id == context_id, _open_to(writer))
        with self._database.writing() as connection:
            values = {"reserved_by": writer, "reserved_until": time.time() + seconds}
            return bool(connection.execute(claim.values(values)).rowcount)

    def delete(self, context_id: str, receipt: Receipt | None, reply: Reply) -> bool:
        with self._database.writing() as connection:
            if not connection.execute(delete(contexts).where(contexts.c.id == context_id)).rowcount:
                return False
            _keep_reply(connection, receipt, reply)
        return True

    def touch(self, context_id: str) -> None:
        with self._database.writing() as connection:
            connection.execute(update(contexts).where(contexts.c.id == context_id).values(used_at=time.time()))

    def keep_reply(self, receipt: Receipt, reply: Reply) -> None:
        with self._database.writing() as connection:
            _keep_reply(connection, receipt, reply)

    def kept_reply(self, key: str) -> tuple[str, Reply] | None:
        """The fingerprint of the request that first used this key, and its reply."""
        query = select(replies.c.fingerprint, replies.c.status, replies.c.body, replies.c.version)
        with self._database.reading() as connection:
            row = connection.execute(query.where(replies.c.key == key)).first()
        return None if row is None else (row.fingerprint, Reply(*row[1:]))

    def sweep(self, idle_since: float | None) -> None:
        """Delete the replies that have expired, and the contexts not used since `idle_since`."""
        self._delete_all(replies.c.key, replies.c.expires_at < time.time())
        if idle_since is not None:
            self._delete_all(contexts.c.id, contexts.c.used_at < idle_since)

    def _delete_all(self, key: Any, expired: ColumnElement[bool]) -> None:
        while True:
            with self._database.reading() as connection:
                keys = connection.scalars(select(key).where(expired).limit(_SWEEP_ROWS)).all()
            if not keys:
                return
            with self._database.writing() as connection:
                connection.execute(delete(key.table).where(key.in_(keys), expired))


def _head_after(change: Change) -> dict[str, Any]:
    return {"version": change.version, "stamp": change.stamp, "used_at": time.time()}


def _open_to(writer: str) -> ColumnElement[bool]:
    return or_(contexts.c.reserved_by == writer, contexts.c.reserved_until < time.time())


def _keep_reply(connection: Connection, receipt: Receipt | None, reply: Reply) -> None:
    if receipt is None:
        return
    row = {"key": receipt.key, "fingerprint": receipt.fingerprint, "expires_at": time.time() + receipt.keep_seconds}
    try:
        connection.execute(insert(replies), row | reply._asdict())
    except exc.IntegrityError:
        raise KeyTaken from None
