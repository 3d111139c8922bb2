"""`dimsolve run`: a file of ops, on a new context here or on a service."""

from __future__ import annotations

import argparse
import json
import os
from typing import Any

from dimsolve import Context, DimsolveError, InvalidInput
from dimsolve_app.cli.arguments import Commands
from dimsolve_app.cli.op_files import OpFile, add_file_arguments, opened


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a file of ops",
        description="Run a file of ops on a new context, and print one JSON result a line.",
    )
    add_file_arguments(parser)
    parser.add_argument("--url", help="run them on this service; its token, if any, is read from DIMSOLVE_TOKEN")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    with opened(options) as file:
        results = Context(file.default_min).run(file.ops) if options.url is None else _on_service(file, options.url)
    for result in results:
        print(json.dumps(result))
    return 0


def _on_service(file: OpFile, url: str) -> list[dict[str, Any]]:
    from dimsolve.client import Client

    try:
        client = Client(url, os.environ.get("DIMSOLVE_TOKEN") or None)
    except InvalidInput as error:
        raise DimsolveError(str(error)) from None  # no fault of the file's
    with client:
        return client.solve(file.ops, file.default_min)
