"""Logs as one JSON object a line, on standard error."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import sys
import time
from contextvars import ContextVar
from typing import Any

logger = logging.getLogger("dimsolve")

_OP_CHARACTERS = 1000

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    """Adds the current request's id, and whatever a call gives as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": timestamp(record.created),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if request_id := REQUEST_ID.get():
            line["request_id"] = request_id
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def log_request(method: str, route: str, status: int, seconds: float, request_id: str) -> None:
    """The same line as the formatter gives, written directly: `logging` would add a quarter to an easy question.

    No value here can hold a character that JSON escapes.
    """
    if logger.isEnabledFor(logging.INFO):
        with contextlib.suppress(OSError):  # a closed pipe or a full disk must not fail requests
            sys.stderr.write(
                f'{{"time": "{timestamp(time.time())}", "level": "info", "message": "request", "pid": {os.getpid()}, '
                f'"method": "{method}", "route": "{route}", "status": {status}, "ms": {seconds * 1000:.3f}, '
                f'"request_id": "{request_id}"}}\n'
            )


def log_hard_op(op: str, unknown_because: str | None, seconds: float) -> None:
    """An op that was slow or got `unknown`. The request's id ties it to its caller; a context's id is a secret."""
    fields = {"op": op[:_OP_CHARACTERS], "reason": unknown_because, "ms": round(seconds * 1000, 3)}
    logger.warning("unknown answer" if unknown_because else "slow op", extra={"fields": fields})


def timestamp(seconds: float) -> str:
    return f"{_whole_second(int(seconds))}.{int(seconds % 1 * 1000):03}+00:00"


@functools.lru_cache(maxsize=1)
def _whole_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`. It covers uvicorn's own messages too."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"dimsolve": {"level": level.upper()}, "uvicorn": {"level": level.upper()}},
    }
