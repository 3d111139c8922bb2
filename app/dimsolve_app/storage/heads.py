"""Reading a context's head from the event loop.

Every request does this, so that no reply comes from a stale cache. A hop to a thread would cost more
than the rest of an easy question.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
from typing import TYPE_CHECKING, Any

from dimsolve_app.storage.database import WAIT_SECONDS, Database, DatabaseUnavailable, ImpatientSqlite
from dimsolve_app.storage.records import Head
from dimsolve_app.storage.store import HEAD_QUERY, Store

if TYPE_CHECKING:
    import psycopg

_POSTGRES_CONNECTIONS = 4


class SqliteHeads:
    """In WAL mode a read takes microseconds and waits for no writer, so it runs on the loop itself."""

    def __init__(self, database: Database, impatient: ImpatientSqlite) -> None:
        self._store = Store(database)
        self._impatient = impatient
        self._impatient_store = Store(impatient)

    async def read(self, context_id: str) -> Head | None:
        try:
            return self._impatient_store.head(context_id)
        except DatabaseUnavailable:  # busy, as while the log is recovered after a crash: wait where that does no harm
            return await asyncio.to_thread(self._store.head, context_id)

    async def close(self) -> None:
        self._impatient.close()


class PostgresHeads:
    def __init__(self, database: Database) -> None:
        import psycopg  # slow to load, and SQLite is the default

        self._driver = psycopg
        self._database = database
        self._query = database.compiled(HEAD_QUERY)[0].encode()
        self._parameters = database.dialect.create_connect_args(database.url)[1]
        self._idle: list[psycopg.AsyncCursor[Any]] = []
        self._slots = asyncio.Semaphore(_POSTGRES_CONNECTIONS)

    async def read(self, context_id: str) -> Head | None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + WAIT_SECONDS
        async with self._slots:
            try:
                if self._idle:
                    with contextlib.suppress(self._driver.OperationalError):  # it may be left from before a restart
                        return await self._ask(self._idle.pop(), context_id)
                return await self._ask(await self._connect(deadline), context_id)
            except (self._driver.Error, TimeoutError) as error:
                raise DatabaseUnavailable(str(error) or "no answer in time") from error

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().connection.close()

    async def _connect(self, deadline: float) -> psycopg.AsyncCursor[Any]:
        async with asyncio.timeout_at(deadline):
            if not self._database.prepared:
                await asyncio.to_thread(self._database.prepare)
            connection = await self._driver.AsyncConnection.connect(autocommit=True, **self._parameters)
        return connection.cursor()

    async def _ask(self, cursor: psycopg.AsyncCursor[Any], context_id: str) -> Head | None:
        # Cancelling a query waits for the server to agree, which a frozen one never does. Hanging up needs nobody.
        watchdog = asyncio.get_running_loop().call_later(WAIT_SECONDS, _hang_up, cursor.connection)
        try:
            await cursor.execute(self._query, {"context": context_id})
            row = await cursor.fetchone()
        except BaseException:
            await cursor.connection.close()
            raise
        finally:
            watchdog.cancel()
        self._idle.append(cursor)
        return None if row is None else Head(*row)


def _hang_up(connection: psycopg.AsyncConnection[Any]) -> None:
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
