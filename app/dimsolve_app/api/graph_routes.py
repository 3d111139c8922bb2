"""Shape inference on an uploaded model. The upload goes to a temporary file, and only a worker process reads it."""

from __future__ import annotations

import asyncio
import hashlib
import importlib.util
import tempfile
from pathlib import Path
from typing import IO

from starlette.requests import Request
from starlette.responses import Response

from dimsolve import InvalidInput
from dimsolve_app.api import schemas
from dimsolve_app.api.op_schemas import Refused, any_of
from dimsolve_app.api.reading import body_chunks, exchange_of, read_query, read_receipt
from dimsolve_app.api.routes import JSON, Route, respond
from dimsolve_app.api.service import Service, service_of
from dimsolve_app.engine.batch import Batch, Outcome
from dimsolve_app.engine.contexts import Origin
from dimsolve_app.engine.jobs import Job
from dimsolve_app.problems import Problem, invalid, unavailable
from dimsolve_app.storage.records import LoggedOp, Receipt, Reply
from dimsolve_app.workers.graphs import GraphAnswer, GraphTask
from dimsolve_app.workers.pool import WorkerLost, WorkerTimeout

_CSV = "text/csv"
_HTML = "text/html"
_BINARY = "application/octet-stream"
_MEDIA_TYPES = {"json": JSON, "csv": _CSV, "report": _HTML, "output": _BINARY, "chakra": _BINARY}


async def infer_graph(request: Request) -> Response:
    service = service_of(request)
    query = read_query(schemas.InferQuery, request)
    if importlib.util.find_spec("onnx") is None:
        raise Problem(501, "onnx_not_installed", "this service was installed without the extra dimsolve[onnx]")
    options = query.model_dump(exclude={*schemas.GRAPH_FORMS, "keep"}, exclude_defaults=True)
    form = next((form for form in schemas.GRAPH_FORMS if getattr(query, form)), "json")
    with tempfile.NamedTemporaryFile(prefix="dimsolve-upload-") as upload:
        digest = await _receive_model(request, upload, service.settings.max_model_bytes)
        task = GraphTask(Path(upload.name), options, form, query.keep)

        def work(job: Job) -> Reply:
            receipt = (
                read_receipt(exchange_of(request), {"model": digest, **options}, True, job) if query.keep else None
            )
            owner = exchange_of(request).owner
            return service.contexts.once(receipt, lambda: _answer(service, task, owner, receipt, job), job)

        reply = await service.jobs.run_on_thread(work, request.receive)
    return respond(request, reply, JSON if reply.body.startswith(b"{") else _MEDIA_TYPES[form])  # a conflict is JSON


async def _receive_model(request: Request, upload: IO[bytes], most: int) -> str:
    digest = hashlib.sha256()

    def keep(chunk: bytes) -> None:
        digest.update(chunk)
        upload.write(chunk)
        upload.flush()

    async for chunk in body_chunks(request, most):
        try:
            await asyncio.to_thread(keep, chunk)
        except OSError as error:
            raise unavailable("overloaded", f"the upload could not be held: {error.strerror}") from None
    return digest.hexdigest()


def _answer(service: Service, task: GraphTask, owner: str, receipt: Receipt | None, job: Job) -> Reply:
    answer = _infer(service, task, job)
    if answer.ops is None:
        return Reply(200, answer.body)

    def with_id(context_id: str, version: int, _: Outcome) -> Reply:
        return Reply(200, f'{{"id":"{context_id}",'.encode() + answer.body.removeprefix(b"{"), version)

    origin = Origin(answer.default_min, [LoggedOp(op, answer.verified) for op in answer.ops])
    return service.contexts.create(owner, origin, Batch([], 0), with_id, receipt, job)


def _infer(service: Service, task: GraphTask, job: Job) -> GraphAnswer:
    settings = service.settings
    try:
        answer: GraphAnswer | InvalidInput = service.graph_workers.call(task, settings.request_seconds, job.waiting())
    except WorkerLost:
        detail = f"the inference worker died; it may have needed more than {settings.graph_memory_bytes:,} bytes"
        raise unavailable("worker_lost", detail) from None
    except WorkerTimeout:
        raise unavailable("deadline", f"inference was given up after {settings.request_seconds:g} s") from None
    if isinstance(answer, InvalidInput):
        raise invalid(answer)
    return answer


ROUTES = [
    Route(
        "POST",
        "/v1/graphs/infer",
        "infer_graph",
        "graphs",
        "Every tensor's shape in an ONNX model, as formulas in its input sizes.\n\nAn impossible model is `ok: false`.",
        infer_graph,
        {JSON: any_of([schemas.GraphReply, Refused]), _CSV: str, _HTML: str, _BINARY: bytes},
        body=bytes,
        query=schemas.InferQuery,
        problems=(501,),
        takes_key=True,
    )
]
