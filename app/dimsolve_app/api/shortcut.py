"""Calls a route's endpoint by looking up its path. FastAPI's router and wrappers cost more than an easy question."""

from __future__ import annotations

from collections.abc import Iterable

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from dimsolve_app.api.routes import Route

_CONTEXTS = "/v1/contexts/"


class Shortcut:
    """Any other request goes on to `app`, which serves the pages and words the 404s and 405s."""

    def __init__(self, app: ASGIApp, routes: Iterable[Route]) -> None:
        self._app = app
        self._endpoints = {(route.method, route.path): route.endpoint for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, parameters = scope.get("path", ""), {}
        if path.startswith(_CONTEXTS):
            parameters["id"], slash, rest = path.removeprefix(_CONTEXTS).partition("/")
            path = f"{_CONTEXTS}{{id}}{slash}{rest}"
        if (endpoint := self._endpoints.get((scope.get("method", ""), path))) is None:
            return await self._app(scope, receive, send)
        scope["endpoint"], scope["path_params"] = endpoint, parameters
        response = await endpoint(Request(scope, receive))
        await response(scope, receive, send)
