"""`dimsolve run`: a file of ops, on a new context here or on a service."""

from __future__ import annotations

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from dimsolve import Context, DimsolveError, InvalidInput
from dimsolve_app.cli.arguments import Commands, integer_or_none
from dimsolve_app.cli.op_files import OpFile, read_op_file


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a file of ops",
        description="Run a file of ops on a new context, and print one JSON result a line.",
    )
    parser.add_argument(
        "file", metavar="FILE", help='a JSON array, {"ops": [...]} or one op a line; - is standard input'
    )
    parser.add_argument("--url", help="run them on this service; its token, if any, is read from DIMSOLVE_TOKEN")
    parser.add_argument(
        "--default-min",
        type=integer_or_none,
        default=argparse.SUPPRESS,
        metavar="N",
        help="the least value of an undeclared symbol, or 'none' (default: the file's, or else 0)",
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    piped = options.file == "-"
    try:
        file = read_op_file(sys.stdin.buffer.read() if piped else Path(options.file).read_bytes())
        default_min = getattr(options, "default_min", file.settings.get("default_min", 0))
        results = _results(file, default_min, options.url)
    except InvalidInput as error:
        raise DimsolveError(f"{'standard input' if piped else options.file}: {error}") from None
    for result in results:
        print(json.dumps(result))
    return 0


def _results(file: OpFile, default_min: int | None, url: str | None) -> list[dict[str, Any]]:
    try:
        return Context(default_min).run(file.ops) if url is None else _on_service(file, default_min, url)
    except InvalidInput as error:
        raise _placed(error, file, error.op_index) from None


def _on_service(file: OpFile, default_min: int | None, url: str) -> list[dict[str, Any]]:
    from dimsolve.client import Client

    try:
        client = Client(url, os.environ.get("DIMSOLVE_TOKEN") or None)
    except InvalidInput as error:
        raise DimsolveError(str(error)) from None  # no fault of the file's
    with client:
        return client.solve(file.ops, default_min)


def _placed(error: InvalidInput, file: OpFile, index: int | None) -> InvalidInput:
    where = "" if index is None else f"{file.place(index)}: "
    column = "" if error.column is None else f" (column {error.column} of the expression)"
    return InvalidInput(f"{where}{error.detail}{column}", error.code)
