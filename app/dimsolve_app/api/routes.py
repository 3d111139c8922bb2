"""A route as data, from which both the app and its OpenAPI document are made.

Endpoints take the bare request. FastAPI's own parameter handling would refuse `curl -d` for its
Content-Type, read a body before its size is checked, and take longer than an easy question.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from dimsolve_app.api.reading import exchange_of
from dimsolve_app.api.schemas import NoQuery
from dimsolve_app.storage.records import Reply

JSON = "application/json"
TEXT = "text/plain"
_OFFER = re.compile(rf"({JSON}|{TEXT})(?:[^,]*?;\s*q=([01](?:\.[0-9]+)?))?")

Endpoint = Callable[[Request], Awaitable[Response]]


@dataclass(frozen=True)
class Route:
    """`body` is a model, or `bytes` for an upload. `replies` maps a media type to the reply's type."""

    method: str
    path: str
    name: str
    tag: str
    doc: str
    endpoint: Endpoint
    replies: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200
    body: Any = None
    query: type[BaseModel] = NoQuery
    problems: tuple[int, ...] = ()
    takes_key: bool = False


def prefers_text(request: Request) -> bool:
    """Of the two types on offer, the one with the higher quality, or else the one named first."""
    offers = _OFFER.findall(request.headers.get("accept", "").lower())
    qualities = {media_type: float(quality or 1) for media_type, quality in offers}
    return qualities.get(TEXT, 0) > 0 and max(qualities, key=qualities.__getitem__) == TEXT


def respond(request: Request, reply: Reply, media_type: str | None = JSON) -> Response:
    exchange_of(request).version = reply.version
    return Response(reply.body, reply.status, media_type=media_type)
