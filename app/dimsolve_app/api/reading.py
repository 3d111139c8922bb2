"""Reading a request: its body, its JSON, its query and its idempotency key, each within its limits."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import AsyncIterator, Mapping
from typing import Any, NoReturn, TypeVar, get_origin

from pydantic import BaseModel, ValidationError
from starlette.requests import Request

from dimsolve_app.api.gate import Exchange
from dimsolve_app.engine.jobs import Job
from dimsolve_app.problems import Problem, client_gone
from dimsolve_app.settings import DAY, Settings
from dimsolve_app.storage.records import Receipt

_Model = TypeVar("_Model", bound=BaseModel)

_KEY_BYTES = 255
_RETRY_KEY_SECONDS = 3600
_NUMBER_DIGITS = 4000  # reading more takes quadratic time. Each op's own limits are the solver's to check
_CONTAINERS_PER_OP = 10
_LEAST_CONTAINERS = 2_000_000
_YIELDING_BYTES = 1 << 20

_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def exchange_of(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


async def body_chunks(request: Request, most: int) -> AsyncIterator[bytes]:
    exchange = exchange_of(request)
    if int(exchange.headers.get(b"content-length", 0)) > most:
        raise _too_large(most)
    size = 0
    while not exchange.body_was_read:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise client_gone()
        exchange.body_was_read = not message.get("more_body")
        size += len(message["body"])
        if size > most:
            raise _too_large(most)
        yield message["body"]


async def read_body(request: Request, most: int) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, most)])


def _too_large(most: int) -> Problem:
    return Problem(413, "body_too_large", f"the body is over the limit of {most:,} bytes")


def read_json(body: bytes, settings: Settings, job: Job) -> dict[str, Any]:
    """The body as a JSON object, whatever its Content-Type. An empty body is an empty object."""
    try:
        text = body.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Problem(422, "invalid_json", f"the body is not UTF-8: {error.reason} at byte {error.start}") from None
    decoder = _decoder_for_large(text, settings, job) if len(text) > _YIELDING_BYTES else _decoder(_digits(settings))
    try:
        document = decoder.decode(text) if text and not text.isspace() else {}
    except json.JSONDecodeError as error:
        raise Problem(422, "invalid_json", f"the body is not JSON: {error}") from None
    except RecursionError:
        raise Problem(422, "nested_too_deep", "the body's JSON is nested too deep") from None
    if type(document) is not dict:
        raise Problem(422, "invalid_request", 'the body must be a JSON object, such as {"ops": [...]}')
    return document


def read_ops_document(body: bytes, settings: Settings, job: Job) -> dict[str, Any]:
    document = read_json(body, settings, job)
    ops, replay = document.get("ops"), document.get("replay")
    count = (len(ops) if type(ops) is list else 0) + (len(replay) if type(replay) is list else 0)
    if count > settings.max_ops:
        raise Problem(413, "too_many_ops", f"the request has {count:,} ops, over the limit of {settings.max_ops:,}")
    return document


def _digits(settings: Settings) -> int:
    return max(_NUMBER_DIGITS, settings.max_literal_digits)


@functools.cache
def _decoder(digits: int) -> json.JSONDecoder:
    def integer(text: str) -> int:
        if len(text) > digits + 1:
            raise Problem(422, "literal_too_large", f"the body has an integer of {len(text):,} digits")
        return int(text)

    return json.JSONDecoder(parse_int=integer, parse_constant=_refuse_constant)


def _decoder_for_large(text: str, settings: Settings, job: Job) -> json.JSONDecoder:
    """Empty lists take twenty times their text in memory, and parsing holds the GIL unless it calls back."""
    most = max(_LEAST_CONTAINERS, _CONTAINERS_PER_OP * settings.max_ops)
    if text.count("[") + text.count("{") > most:
        raise Problem(413, "body_too_large", f"the body has more than {most:,} lists and objects")

    def yielding(item: dict[str, Any]) -> dict[str, Any]:
        job.tick()
        return item

    integer = _decoder(_digits(settings)).parse_int
    return json.JSONDecoder(object_hook=yielding, parse_int=integer, parse_constant=_refuse_constant)


def _refuse_constant(name: str) -> NoReturn:
    raise Problem(422, "invalid_json", f"the body is not JSON: it has {name}")


def read_fields(model: type[_Model], fields: Mapping[str, Any], noun: str = "field") -> _Model:
    # pydantic would describe every unknown field, and there may be a million.
    known = model.model_fields
    if not fields.keys() <= known.keys():
        unknown, choices = next(name for name in fields if name not in known), ", ".join(known) or "none"
        raise Problem(422, "unknown_field", f"there is no {noun} {unknown[:60]!r} here; there are: {choices}")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        raise Problem(422, "missing_field", f"the request needs the {noun} '{name}'")
    message = fault["msg"].removeprefix("Value error, ")
    raise Problem(422, "invalid_request", f"{noun} '{name}': {message}" if name else message)


def read_query(model: type[_Model], request: Request) -> _Model:
    """Unknown parameters are errors: a misspelt `if_version` must not pass for none."""
    if not request.scope["query_string"]:
        return _empty_query(model)  # type: ignore[return-value]
    fields: dict[str, Any] = {}
    for name in request.query_params:
        values = request.query_params.getlist(name)
        is_list = name in model.model_fields and get_origin(model.model_fields[name].annotation) is list
        fields[name] = values if is_list or len(values) > 1 else values[0]
    return read_fields(model, fields, "query parameter")


@functools.cache
def _empty_query(model: type[BaseModel]) -> BaseModel:
    return model()


def read_receipt(exchange: Exchange, content: Mapping[str, Any], changes: bool, job: Job) -> Receipt | None:
    """How to recognise this request again, if it has a key. `if_version` is no part of that.

    `Dimsolve-Retry-Key` is for a proxy that repeats requests by itself. It is on every request,
    so it counts only on those that could be applied twice.
    """
    key, seconds = exchange.headers.get(b"idempotency-key"), DAY
    if not key and changes:
        key, seconds = exchange.headers.get(b"dimsolve-retry-key"), _RETRY_KEY_SECONDS
    if not key:
        return None
    if len(key) > _KEY_BYTES:
        raise Problem(422, "invalid_request", f"an idempotency key has at most {_KEY_BYTES} bytes")
    job.will_store()
    fingerprint = hashlib.sha256(json.dumps([exchange.method, exchange.path]).encode())
    for name, value in sorted(content.items()):
        if name != "if_version":
            is_batch = name == "ops" and isinstance(value, list)
            for item in [name, *value] if is_batch else [name, value]:  # piece by piece, to share the GIL
                fingerprint.update(_canonical(item))
    return Receipt(hashlib.sha256(exchange.owner.encode() + b" " + key).hexdigest(), fingerprint.hexdigest(), seconds)


def _canonical(value: Any) -> bytes:
    try:
        return _sorted_json(value).encode() + b"\n"
    except RecursionError:
        raise Problem(422, "nested_too_deep", "the body's JSON is nested too deep") from None
