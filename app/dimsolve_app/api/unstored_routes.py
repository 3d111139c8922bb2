"""The routes of unstored contexts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from dimsolve import Context
from dimsolve_app.api import schemas
from dimsolve_app.api import unstored_schemas as bodies
from dimsolve_app.api.gate import Exchange
from dimsolve_app.api.reading import exchange_of, read_body, read_fields, read_ops_document, read_query
from dimsolve_app.api.routes import JSON, TEXT, Endpoint, Route, prefers_text
from dimsolve_app.api.service import Service, service_of
from dimsolve_app.engine.batch import Batch, to_json
from dimsolve_app.engine.jobs import Job
from dimsolve_app.storage.records import Reply

_Body = TypeVar("_Body", bound=BaseModel)
_Position = TypeVar("_Position", bound=bodies.Position)


async def run_ops(request: Request) -> Response:
    answer = functools.partial(_run, service_of(request), exchange_of(request).owner)
    return await _respond(request, bodies.UnstoredOpsRequest, answer)


def run_ops_at_once(service: Service, exchange: Exchange, body: bytes, job: Job) -> Reply:
    fields = read_fields(bodies.UnstoredOpsRequest, read_ops_document(body, service.settings, job))
    return Reply(200, _run(service, exchange.owner, fields, len(body), job).encode())


def _run(service: Service, owner: str, fields: bodies.UnstoredOpsRequest, size: int, job: Job) -> str:
    return service.unstored.run(owner, fields, Batch(fields.ops, size, bool(fields.atomic)), job)


async def describe(request: Request) -> Response:
    if prefers_text(request):
        return await _view(request, bodies.Position, lambda context, _fields, _state: f"{context}\n", TEXT)
    return await _json_view(request, bodies.Position, lambda context, _: context.describe().to_dict())


async def export(request: Request) -> Response:
    return await _json_view(
        request, bodies.UnstoredExportRequest, lambda context, fields: {"ops": context.export(fields.for_default_min)}
    )


async def smtlib(request: Request) -> Response:
    return await _json_view(
        request, bodies.UnstoredSmtlibRequest, lambda context, fields: {"script": context.to_smtlib(fields.claim)}
    )


async def join(request: Request) -> Response:
    def answer(fields: bodies.UnstoredJoinRequest, _size: int, job: Job) -> str:
        job.will_block()
        return service_of(request).unstored.join(exchange_of(request).owner, fields.arms, job)

    return await _respond(request, bodies.UnstoredJoinRequest, answer)


async def _json_view(
    request: Request, body: type[_Position], show: Callable[[Context, _Position], dict[str, Any]]
) -> Response:
    return await _view(request, body, lambda context, fields, state: to_json({"state": state} | show(context, fields)))


async def _view(
    request: Request, body: type[_Position], show: Callable[[Context, _Position, str], str], media_type: str = JSON
) -> Response:
    contexts, owner = service_of(request).unstored, exchange_of(request).owner

    def answer(fields: _Position, _size: int, job: Job) -> str:
        job.will_block()  # a view of a large context cannot be interrupted
        return contexts.view(owner, fields, lambda context, state: show(context, fields, state), job)

    return await _respond(request, body, answer, media_type)


async def _respond(
    request: Request, body: type[_Body], answer: Callable[[_Body, int, Job], str], media_type: str = JSON
) -> Response:
    service = service_of(request)
    read_query(schemas.NoQuery, request)
    text = await read_body(request, service.settings.max_body_bytes)

    def work(job: Job) -> str:
        return answer(read_fields(body, read_ops_document(text, service.settings, job)), len(text), job)

    reply = await service.jobs.run(work, len(text), request.receive)
    return Response(reply.encode(errors="backslashreplace"), media_type=media_type)


def _route(name: str, doc: str, endpoint: Endpoint, body: type[BaseModel], replies: Mapping[str, Any]) -> Route:
    path = f"/v1/unstored/{name}"
    return Route("POST", path, f"unstored_{name}", "unstored", doc, endpoint, replies, body=body, problems=(409,))


ROUTES = [
    _route(
        "ops",
        "Run ops on a context whose history the client keeps.\n\n"
        "Nothing is stored, so any request may be repeated. On a 409, send the whole history as `replay` with no "
        "`state`. Behind a proxy, send one `Dimsolve-Affinity` header with all the requests of a context.",
        run_ops,
        bodies.UnstoredOpsRequest,
        {JSON: bodies.UnstoredOpsReply},
    ),
    _route(
        "describe",
        "Everything an unstored context holds.\n\nWith `Accept: text/plain`, a readable dump.",
        describe,
        bodies.Position,
        {JSON: bodies.UnstoredDescription, TEXT: str},
    ),
    _route(
        "export",
        "The ops that rebuild an unstored context.",
        export,
        bodies.UnstoredExportRequest,
        {JSON: bodies.UnstoredExportReply},
    ),
    _route(
        "smtlib",
        "An unstored context as an SMT-LIB script.",
        smtlib,
        bodies.UnstoredSmtlibRequest,
        {JSON: bodies.UnstoredSmtlibReply},
    ),
    _route(
        "join",
        "The history of a new context that admits every model of every arm.",
        join,
        bodies.UnstoredJoinRequest,
        {JSON: bodies.History},
    ),
]
