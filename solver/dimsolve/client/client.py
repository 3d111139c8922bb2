"""`Client`: the way in to a service."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

from dimsolve.client import wire
from dimsolve.client.connection import Connection
from dimsolve.client.context import RemoteContext, context_path
from dimsolve.client.wire import Json


class Client:
    """Kept connections to a dimsolve service. Threads may share a client, but not a context.

    `timeout` is the wait for a reply in each attempt, in seconds. `retries` counts the further attempts
    after a network failure, a 429, 502, 503 or 504. A retried change is applied once.
    """

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 120, retries: int = 6) -> None:
        self._connection = Connection(url, token, timeout, retries)

    def context(self, default_min: int | None = 0) -> RemoteContext:
        """Create a context. It remembers the answers that still hold, so a repeated question makes no request."""
        return RemoteContext._create(self._connection, {"default_min": default_min}, default_min)

    def open(self, id: str) -> RemoteContext:
        """Use a context that exists. Others may write to it, so every question goes to the service."""
        described = self._connection.get(context_path(id))
        if creator := self._connection.created.get(id):
            creator._memory = None  # it is no longer the only writer
        return RemoteContext(self._connection, id, described["version"], described["default_min"], created=False)

    def solve(self, ops: Iterable[Mapping[str, Any]], default_min: int | None = 0) -> list[Json]:
        """The JSON results of JSON ops, run on a new context that is not stored."""
        body = wire.encode({"ops": ops, "default_min": default_min})
        return list(self._connection.post("/v1/solve", body, changes=False)["results"])

    def close(self) -> None:
        """Close the connections. Contexts stay on the service."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
