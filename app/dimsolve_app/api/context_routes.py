"""The routes that run ops, and those of stored contexts."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from dimsolve import Context
from dimsolve.context.catalog import OPS, Op
from dimsolve_app.api import schemas
from dimsolve_app.api.gate import Exchange
from dimsolve_app.api.op_schemas import FIELDS_MODELS, outcome_type
from dimsolve_app.api.reading import (
    exchange_of,
    read_body,
    read_fields,
    read_json,
    read_ops_document,
    read_query,
    read_receipt,
)
from dimsolve_app.api.routes import JSON, TEXT, Endpoint, Route, prefers_text, respond
from dimsolve_app.api.service import Service, service_of
from dimsolve_app.engine.batch import Batch, Outcome, run_batch, to_json
from dimsolve_app.engine.contexts import Origin
from dimsolve_app.engine.jobs import Job
from dimsolve_app.engine.writer import Render
from dimsolve_app.logs import timestamp
from dimsolve_app.problems import Problem, context_not_found
from dimsolve_app.storage.records import Head, Reply

_CONTEXT = "/v1/contexts/{id}"


async def solve(request: Request) -> Response:
    service = service_of(request)
    read_query(schemas.NoQuery, request)
    body = await read_body(request, service.settings.max_body_bytes)

    def work(job: Job) -> Reply:
        fields = read_fields(schemas.SolveRequest, read_ops_document(body, service.settings, job))
        outcome = run_batch(service.contexts.new_context(fields.default_min), Batch(fields.ops, len(body)), job)
        return Reply(200, f'{{"results":{outcome.results_json()}}}'.encode())

    return respond(request, await service.jobs.run(work, len(body), request.receive))


async def create_context(request: Request) -> Response:
    service, owner = service_of(request), exchange_of(request).owner
    contexts = service.contexts
    read_query(schemas.NoQuery, request)
    body = await read_body(request, service.settings.max_body_bytes)
    await contexts.check_database()

    def work(job: Job) -> Reply:
        document = read_ops_document(body, service.settings, job)
        fields = read_fields(schemas.CreateRequest, document)
        receipt = read_receipt(exchange_of(request), document, True, job)

        def create() -> Reply:
            if fields.fork is not None:
                origin = contexts.fork_of(fields.fork, owner)
            elif fields.join is not None:
                origin = contexts.join_of(fields.join, owner, job)
            else:
                origin = Origin(fields.default_min)
            return contexts.create(owner, origin, Batch(fields.ops or [], len(body)), _creation_reply, receipt, job)

        return contexts.once(receipt, create, job)

    return respond(request, await service.jobs.run_on_thread(work, request.receive, len(body)))


def _creation_reply(context_id: str, version: int, outcome: Outcome) -> Reply:
    text = f'{{"id":"{context_id}","version":{version},"results":{outcome.results_json()}}}'
    return Reply(201, text.encode(), version)


async def apply_ops(request: Request) -> Response:
    service = service_of(request)

    def read_batch(body: bytes, job: Job) -> tuple[dict[str, Any], Batch]:
        read_query(schemas.NoQuery, request)
        return _read_ops(body, job)

    return await _apply(request, service, read_batch, _all_results)


def apply_ops_at_once(service: Service, exchange: Exchange, body: bytes, job: Job) -> Reply:
    document, batch = _read_ops(body, job)
    receipt = read_receipt(exchange, document, batch.may_change, job)
    context_id = exchange.path.split("/")[3]
    return service.contexts.apply_at_once(context_id, exchange.owner, batch, _all_results, receipt, job)


def _read_ops(body: bytes, job: Job) -> tuple[dict[str, Any], Batch]:
    document = read_ops_document(body, job.settings, job)
    fields = read_fields(schemas.OpsRequest, document)
    return document, Batch(fields.ops, len(body), bool(fields.atomic), fields.if_version)


def _all_results(version: int, outcome: Outcome) -> str:
    return f'{{"version":{version},"results":{outcome.results_json()}}}'


def _endpoint_for(op: Op) -> Endpoint:
    async def apply_one(request: Request) -> Response:
        service = service_of(request)

        def read_batch(body: bytes, job: Job) -> tuple[dict[str, Any], Batch]:
            if_version = read_query(schemas.OpQuery, request).if_version
            document = {"op": op.name, **read_json(body, service.settings, job)}
            if document["op"] != op.name:
                raise Problem(422, "unknown_field", f"this route is the op {op.name}, so leave out the field 'op'")
            return document, Batch([document], len(body), if_version=if_version)

        return await _apply(request, service, read_batch, _only_result)

    return apply_one


def _only_result(_version: int, outcome: Outcome) -> str:
    return outcome.results[0]


async def _apply(
    request: Request, service: Service, read_batch: Callable[[bytes, Job], tuple[dict[str, Any], Batch]], render: Render
) -> Response:
    head = await _find(request, service)
    body = await read_body(request, service.settings.max_body_bytes)

    def work(job: Job) -> Reply:
        document, batch = read_batch(body, job)
        receipt = read_receipt(exchange_of(request), document, batch.may_change, job)
        return service.contexts.once(receipt, lambda: service.contexts.apply(head, batch, render, receipt, job), job)

    if b"idempotency-key" in exchange_of(request).headers:  # it will write, so a try on the event loop is wasted
        return respond(request, await service.jobs.run_on_thread(work, request.receive, len(body)))
    return respond(request, await service.jobs.run(work, len(body), request.receive))


async def list_contexts(request: Request) -> Response:
    service, query = service_of(request), read_query(schemas.ListQuery, request)
    owner = exchange_of(request).owner
    heads = await asyncio.to_thread(service.contexts.listed, owner, query.after or "", query.limit + 1)
    page = [{"id": head.id, "version": head.version, "updated": timestamp(head.used_at)} for head in heads]
    following = heads[query.limit - 1].id if len(heads) > query.limit else None
    return Response(to_json({"contexts": page[: query.limit], "next": following}), media_type=JSON)


async def get_context(request: Request) -> Response:
    head = await _find(request, service_of(request))
    read_query(schemas.NoQuery, request)
    if prefers_text(request):
        return await _view(request, head, lambda context, _: f"{context}\n", TEXT)
    return await _view(
        request, head, lambda context, version: to_json({"version": version} | context.describe().to_dict())
    )


async def export_context(request: Request) -> Response:
    head = await _find(request, service_of(request))
    query = read_query(schemas.ExportQuery, request)
    if query.format == "smtlib":
        return await _view(request, head, lambda context, _: context.to_smtlib(query.claim), TEXT)

    def as_ops(context: Context, _version: int) -> str:
        if query.default_min is None:  # these ops rebuild it whether or not `default_min` is sent back with them
            return to_json({"default_min": context.default_min, "ops": context.export()})
        default_min = None if query.default_min == "null" else query.default_min
        return to_json({"default_min": default_min, "ops": context.export(default_min)})

    return await _view(request, head, as_ops)


async def _view(
    request: Request, head: Head | None, show: Callable[[Context, int], str], media_type: str = JSON
) -> Response:
    service = service_of(request)
    if head is None:
        raise context_not_found()
    await read_body(request, service.settings.max_body_bytes)
    reply = await service.jobs.run_on_thread(lambda job: service.contexts.view(head, show, job), request.receive)
    return respond(request, reply, media_type)


async def delete_context(request: Request) -> Response:
    service = service_of(request)
    head = await _find(request, service)
    read_query(schemas.NoQuery, request)
    await read_body(request, service.settings.max_body_bytes)

    def work(job: Job) -> Reply:
        receipt = read_receipt(exchange_of(request), {}, True, job)
        return service.contexts.once(receipt, lambda: service.contexts.delete(head, receipt), job)

    return respond(request, await service.jobs.run_on_thread(work, request.receive), None)


async def _find(request: Request, service: Service) -> Head | None:
    """A missing context is not yet a 404: the request may be a repeat of one that was answered before it went."""
    exchange = exchange_of(request)
    head = await service.contexts.find(request.path_params["id"], exchange.owner)
    if head is not None:
        exchange.version = head.version
    elif exchange.headers.keys().isdisjoint((b"idempotency-key", b"dimsolve-retry-key")):
        raise context_not_found()
    return head


def _route_for(op: Op) -> Route:
    return Route(
        "POST",
        f"{_CONTEXT}/{op.name}",
        op.name,
        f"{op.kind}s",
        op.doc,
        _endpoint_for(op),
        {JSON: outcome_type(op)},
        body=FIELDS_MODELS[op.name],
        query=schemas.OpQuery,
        problems=(404, 409),
        takes_key=True,
    )


ROUTES = [
    Route(
        "POST",
        f"{_CONTEXT}/ops",
        "apply_ops",
        "contexts",
        "Run ops on a stored context.\n\nA conflict is a result. A malformed op is a 422, and nothing is applied.",
        apply_ops,
        {JSON: schemas.OpsReply},
        body=schemas.OpsRequest,
        problems=(404, 409),
        takes_key=True,
    ),
    *(_route_for(op) for op in sorted(OPS.values(), key=lambda op: op.kind != "question")),
    Route(
        "POST",
        "/v1/solve",
        "solve",
        "contexts",
        "Run ops on a new context, and store nothing.",
        solve,
        {JSON: schemas.SolveReply},
        body=schemas.SolveRequest,
    ),
    Route(
        "POST",
        "/v1/contexts",
        "create_context",
        "contexts",
        "Create a stored context: empty, a copy of another, or the join of several.",
        create_context,
        {JSON: schemas.CreateReply},
        status=201,
        body=schemas.CreateRequest,
        problems=(404,),
        takes_key=True,
    ),
    Route(
        "GET",
        "/v1/contexts",
        "list_contexts",
        "contexts",
        "The token's stored contexts, in the order of their ids.",
        list_contexts,
        {JSON: schemas.ListReply},
        query=schemas.ListQuery,
    ),
    Route(
        "GET",
        _CONTEXT,
        "get_context",
        "contexts",
        "Everything a context holds.\n\nWith `Accept: text/plain`, a readable dump.",
        get_context,
        {JSON: schemas.ContextReply, TEXT: str},
        problems=(404,),
    ),
    Route(
        "GET",
        f"{_CONTEXT}/export",
        "export_context",
        "contexts",
        "A context as the ops that rebuild it, or as SMT-LIB.",
        export_context,
        {JSON: schemas.ExportReply, TEXT: str},
        query=schemas.ExportQuery,
        problems=(404,),
    ),
    Route(
        "DELETE",
        _CONTEXT,
        "delete_context",
        "contexts",
        "Delete a context.",
        delete_context,
        status=204,
        problems=(404,),
        takes_key=True,
    ),
]
