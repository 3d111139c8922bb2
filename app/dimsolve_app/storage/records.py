"""What is stored, as values, and the format of the log."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

LOG_FORMAT = 1


class UnknownLogFormat(Exception):
    """A later version of the service wrote this change."""


class Head(NamedTuple):
    """A context's row: enough to tell whether a cached copy is current."""

    id: str
    owner: str
    version: int
    stamp: str
    log_bytes: int
    used_at: float


class LoggedOp(NamedTuple):
    """An accepted op as the caller sent it, and whether its consistency was settled."""

    op: dict[str, Any]
    verified: bool = True


class Change(NamedTuple):
    """What one request added to a context."""

    version: int
    stamp: str
    format: int
    ops: str

    def logged_ops(self) -> list[LoggedOp]:
        if self.format != LOG_FORMAT:
            raise UnknownLogFormat(f"this context has log format {self.format}, and this replica reads {LOG_FORMAT}")
        document = json.loads(self.ops)
        unverified = set(document["unverified"])
        return [LoggedOp(op, index not in unverified) for index, op in enumerate(document["ops"])]


def encode_change(version: int, stamp: str, logged: Sequence[LoggedOp]) -> Change:
    # Op by op, since one call would hold the GIL for the whole of a large batch.
    ops = ",".join([json.dumps(entry.op) for entry in logged])
    unverified = [index for index, entry in enumerate(logged) if not entry.verified]
    return Change(version, stamp, LOG_FORMAT, f'{{"ops":[{ops}],"unverified":{unverified}}}')


class Reply(NamedTuple):
    """A successful answer. `version` is that of the context it is about."""

    status: int
    body: bytes
    version: int | None = None


class Receipt(NamedTuple):
    """Under what key to keep a request's reply, and how to know the same request again."""

    key: str
    fingerprint: str
    keep_seconds: float
