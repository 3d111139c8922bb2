"""Connections and transactions, and what differs between SQLite and PostgreSQL."""

from __future__ import annotations

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection, Engine, event, exc

from dimsolve_app.storage.tables import metadata

WAIT_SECONDS = 5
_SCHEMA_LOCK = int.from_bytes(b"dimsolve")

# Without these, a server that vanishes holds a connection for many minutes. The URL's own parameters win.
_POSTGRES_DEFAULTS = {
    "application_name": "dimsolve",
    "connect_timeout": str(WAIT_SECONDS),
    "keepalives_idle": str(WAIT_SECONDS),
    "keepalives_interval": "1",
    "tcp_user_timeout": str(2 * WAIT_SECONDS * 1000),
}
_WRITE_TIMEOUTS = f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'; SET LOCAL idle_in_transaction_session_timeout = '30s'"


class DatabaseUnavailable(Exception):
    """The database did not answer. If this was a commit, it may or may not have happened."""


class Database:
    """Thread-safe. The tables are created on first use, so the service may start before its database."""

    def __init__(self, url: str) -> None:
        parsed = sqlalchemy.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.url = parsed.set(drivername="sqlite", database=str(Path(parsed.database or "").expanduser()))
            self._engine = _sqlite_engine(self.url)
        else:
            self.url = parsed.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(parsed.query))
            self._engine = _pooled_engine(self.url, pool_pre_ping=True)
        self.dialect = self._engine.dialect
        self.prepared = False
        self._sqlite_writer = threading.Lock()

    def prepare(self) -> None:
        if self.prepared:
            return
        with _outages_named():
            if self.is_sqlite:
                Path(self.url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._engine.begin() as connection:
                # Replicas that start together take turns.
                lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})"
                connection.exec_driver_sql(lock)
                metadata.create_all(connection)
        self.prepared = True

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        self.prepare()
        with _outages_named(), self._engine.connect() as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        self.prepare()
        with _outages_named(), self._turn_to_write(), self._engine.begin() as connection:
            if not self.is_sqlite:  # a replica that freezes in a transaction must not hold its rows for ever
                connection.exec_driver_sql(_WRITE_TIMEOUTS)
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """SQLite has one writer, and the others poll for it with long sleeps. Threads queue here instead."""
        if not self.is_sqlite:
            yield
            return
        if not self._sqlite_writer.acquire(timeout=2 * WAIT_SECONDS):
            raise DatabaseUnavailable("database is locked")
        try:
            yield
        finally:
            self._sqlite_writer.release()


def _pooled_engine(url: sqlalchemy.URL, **options: object) -> Engine:
    return sqlalchemy.create_engine(
        url, pool_size=8, max_overflow=0, pool_timeout=2 * WAIT_SECONDS, hide_parameters=True, **options
    )


def _sqlite_engine(url: sqlalchemy.URL) -> Engine:
    engine = _pooled_engine(url, connect_args={"timeout": WAIT_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")

    return engine


@contextlib.contextmanager
def _outages_named() -> Iterator[None]:
    try:
        yield
    except exc.IntegrityError:
        raise
    except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error, OSError) as error:
        raise DatabaseUnavailable(str(getattr(error, "orig", error))) from error
