"""`dimsolve audit`: has an SMT solver check each answer in a file of ops."""

from __future__ import annotations

import argparse
import dataclasses
import json
from typing import TYPE_CHECKING

from dimsolve import InvalidInput
from dimsolve.arguments import checked_limit
from dimsolve.context import working_context
from dimsolve.context.catalog import read_op
from dimsolve.expr.syntax import show_name
from dimsolve.limits import DEFAULT_LIMITS, REPLAY_LIMITS
from dimsolve_app.cli.arguments import Commands, integer_from
from dimsolve_app.cli.op_files import OpFile, add_file_arguments, opened

if TYPE_CHECKING:
    from dimsolve.analyses.audit import Report

_MOST_LISTED = 20


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "audit",
        help="have an SMT solver check each answer in a file of ops",
        description="Check each answer in a file of ops (its recorded result, or else a new one) against the facts "
        "as written. Exits 1 if any is refuted.",
    )
    add_file_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--effort", type=integer_from(1, 1000), default=1, metavar="N", help="give Z3 N times the steps for each query"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from dimsolve.analyses.audit import audit

    with opened(options) as file:
        default_min = checked_limit("default_min", file.default_min, DEFAULT_LIMITS)
        report = audit(zip(file.ops, _results(file), strict=True), default_min, options.effort)
    print(json.dumps(dataclasses.asdict(report)) if options.json else _worded(report, file))
    return 1 if report.refuted else 0


def _results(file: OpFile) -> list[dict[str, object]]:
    """The solver under audit runs only if some answer is missing."""
    if None in file.results:
        fresh = working_context(file.default_min).run(file.ops)
        return [new if recorded is None else recorded for recorded, new in zip(file.results, fresh, strict=True)]
    reader = working_context(file.default_min, REPLAY_LIMITS)
    for index, op in enumerate(file.ops):
        try:
            read_op(reader, op)
        except InvalidInput as error:
            error.op_index = index
            raise
    return file.results


def _worded(report: Report, file: OpFile) -> str:
    lines = []
    for refutation in report.refuted:
        sizes = ", ".join(f"{show_name(name)} = {size}" for name, size in refutation.sizes.items())
        place = f"{file.place(refutation.op_index)} ({file.ops[refutation.op_index]['op']})"
        lines.append(f"refuted: {place}: {refutation.detail}{f', as at {sizes}' if sizes else ''}")
    if report.undecided:
        places = [file.place(index) for index in report.undecided_ops[:_MOST_LISTED]]
        lines.append(f"undecided: {', '.join(places)}{' and more' if report.undecided > _MOST_LISTED else ''}")
    skipped = f", {report.skipped} skipped" if report.skipped else ""
    lines.append(f"{report.confirmed} confirmed, {report.undecided} undecided, {len(report.refuted)} refuted{skipped}")
    return "\n".join(lines)
