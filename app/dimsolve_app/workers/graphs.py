"""What a graph worker runs. Only that process loads onnx, or parses an upload."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dimsolve import Conflict, InvalidInput
from dimsolve.context import solver_of

TARGET = f"{__name__}:infer_upload"


class GraphTask(NamedTuple):
    upload: Path
    options: dict[str, Any]
    form: str
    keep: bool


class GraphAnswer(NamedTuple):
    """`ops` rebuild the filled context, if it was asked for and the model is possible."""

    body: bytes
    ops: list[dict[str, Any]] | None = None
    default_min: int | None = 0
    verified: bool = True


def infer_upload(task: GraphTask) -> GraphAnswer | InvalidInput:
    from dimsolve.graph import infer

    try:
        # Given bytes, inference has no folder to resolve a path against, and reads none.
        result = infer(task.upload.read_bytes(), **task.options)
        writers: dict[str, Callable[[], str | bytes]] = {
            "json": lambda: json.dumps(result.to_dict()),
            "csv": result.to_csv,
            "report": result.to_html,
            "output": lambda: result.to_onnx(task.options.get("simplify", False)).SerializeToString(),
            "chakra": result.to_chakra,
        }
        written = writers[task.form]()
    except Conflict as conflict:
        return GraphAnswer(json.dumps(conflict.to_dict()).encode())
    except InvalidInput as error:
        return InvalidInput(error.detail, error.code, error.column)
    body = written if isinstance(written, bytes) else written.encode(errors="backslashreplace")
    if not task.keep:
        return GraphAnswer(body)
    context = result.context
    verified = solver_of(context).is_verified
    return GraphAnswer(body, context.export(context.default_min), context.default_min, verified)
