"""Kept HTTP connections, with retries, and the service's errors as exceptions."""

from __future__ import annotations

import decimal
import json
import os
import secrets
import weakref
from typing import Any

import urllib3

from dimsolve.errors import DimsolveError, InvalidInput

_TRANSIENT = (429, 502, 503, 504)
_REFUSED_INPUT = (413, 422)


class ServiceError(DimsolveError):
    """No answer could be had. `status` and `code` are the service's, or None when it gave none."""

    def __init__(self, detail: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(detail, status, code)
        self.detail = detail
        self.status = status
        self.code = code

    def __str__(self) -> str:
        return self.detail


class RefusedRequest(InvalidInput):
    """`InvalidInput` from the service, which also says which op of the request is at fault."""

    op_index: int | None = None


class Connection:
    """The way to one service. Safe to share between threads, and to use after a fork."""

    def __init__(self, url: str, token: str | None, timeout: float, retries: int) -> None:
        self.url = _checked_url(url)
        self.created: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()  # contexts, by id
        self._headers = {} if token is None else {"Authorization": f"Bearer {_checked_token(token)}"}
        self._timeout = urllib3.Timeout(connect=min(timeout, 5), read=timeout)
        self._retry = urllib3.Retry(
            total=retries,
            allowed_methods=None,  # a request that changes something has an Idempotency-Key
            status_forcelist=_TRANSIENT,
            backoff_factor=0.05,
            backoff_jitter=0.05,
            backoff_max=3,
            raise_on_status=False,
        )
        self._open()

    def post(self, path: str, body: str, *, changes: bool) -> dict[str, Any]:
        """With `changes`, every attempt carries one Idempotency-Key, so the service applies the request once."""
        key = {"Idempotency-Key": secrets.token_urlsafe(18)} if changes else {}
        return self._document(self._send("POST", path, {"Content-Type": "application/json", **key}, body.encode()))

    def get(self, path: str) -> dict[str, Any]:
        return self._document(self._send("GET", path, {}))

    def get_text(self, path: str) -> str:
        return self._send("GET", path, {}).data.decode()

    def delete(self, path: str) -> None:
        try:
            self._send("DELETE", path, {})
        except ServiceError as error:
            if error.status != 404:  # an attempt whose reply was lost may have deleted it
                raise

    def close(self) -> None:
        self._pool.clear()

    def _open(self) -> None:
        self._pool = urllib3.PoolManager(maxsize=16, timeout=self._timeout, retries=self._retry)
        self._process = os.getpid()

    def _send(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> urllib3.BaseHTTPResponse:
        if self._process != os.getpid():  # on an inherited socket, parent and child would read each other's answers
            self._open()
        try:
            response = self._pool.urlopen(
                method, self.url + path, body=body, headers=self._headers | headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise ServiceError(f"no reply from {self.url}: {_root_cause(error)}") from error
        if response.status // 100 != 2:
            raise self._failure(response)
        return response

    def _document(self, response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
        document = _json_object(response)
        if not document:
            raise ServiceError(f"{self.url} did not answer in JSON; is it a dimsolve service?", response.status)
        return document

    def _failure(self, response: urllib3.BaseHTTPResponse) -> DimsolveError:
        problem = _json_object(response)
        detail = str(problem.get("detail", response.reason))
        if response.status not in _REFUSED_INPUT:
            return ServiceError(
                f"{self.url} answered {response.status}: {detail}", response.status, problem.get("code")
            )
        refusal = RefusedRequest(detail, problem.get("code", "invalid_argument"), problem.get("column"))
        refusal.op_index = problem.get("op_index")
        return refusal


def _json_object(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    """The body, or nothing when it is not a JSON object, as a proxy's error page is not."""
    try:
        document = json.loads(response.data, parse_int=_integer)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _integer(digits: str) -> int:
    """A bound may have more digits than `int` agrees to read."""
    return int(decimal.Decimal(digits))


def _root_cause(error: BaseException) -> BaseException:
    return error if error.__cause__ is None else _root_cause(error.__cause__)


def _checked_url(url: str) -> str:
    try:
        parts = urllib3.util.parse_url(url.strip())
    except urllib3.exceptions.LocationParseError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query or parts.fragment:
        raise InvalidInput("the service's URL must have the form http://HOST:PORT")
    return parts.url.rstrip("/")


def _checked_token(token: str) -> str:
    token = token.strip()  # one read from a file ends in a newline
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("a token must be printable ASCII")
    return token
