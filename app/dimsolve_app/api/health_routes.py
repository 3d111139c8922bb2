"""The routes for operators. They need no token."""

from __future__ import annotations

import asyncio

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from dimsolve_app import metrics
from dimsolve_app.api.routes import JSON, TEXT, Route
from dimsolve_app.api.schemas import Health
from dimsolve_app.api.service import service_of


async def healthz(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def readyz(request: Request) -> Response:
    await service_of(request).contexts.check_writes()
    return JSONResponse({"status": "ok"})


async def get_metrics(request: Request) -> Response:
    service_of(request).unstored.measure()
    return Response(await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_LATEST)


ROUTES = [
    Route("GET", "/healthz", "healthz", "operations", "Whether the process is alive.", healthz, {JSON: Health}),
    Route(
        "GET",
        "/readyz",
        "readyz",
        "operations",
        "Whether the database answers, and takes a write.",
        readyz,
        {JSON: Health},
        problems=(503,),
    ),
    Route("GET", "/metrics", "metrics", "operations", "Prometheus metrics.", get_metrics, {TEXT: str}),
]
