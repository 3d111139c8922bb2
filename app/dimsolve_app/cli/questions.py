"""`dimsolve check`, `resolve` and `bounds`: one question about the facts on the command line."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import re
import sys
from collections.abc import Callable, Iterator

from dimsolve import Bounds, Conflict, Context, DimsolveError, InvalidInput, Resolved, Verdict
from dimsolve_app.cli import wording
from dimsolve_app.cli.arguments import Commands, integer_or_none

_Question = Callable[[Context, str, float | None], Verdict | Resolved | Bounds]


def register(commands: Commands) -> None:
    _add(
        commands,
        "check",
        "CLAIM",
        "whether a claim holds always, never or sometimes, and why",
        'dimsolve check "n % 4 == 0" --given "n == 8*k"',
        lambda context, text, effort: context.check(text, explain=True, effort=effort),
    )
    _add(
        commands,
        "resolve",
        "EXPR",
        "a short form of an expression",
        'dimsolve resolve "ceildiv(n, 8)*8" --given "n % 8 == 0"',
        lambda context, text, effort: context.resolve(text, effort=effort),
    )
    _add(
        commands,
        "bounds",
        "EXPR",
        "the least and greatest value of an expression",
        'dimsolve bounds "(h + 1) // 2" --given "1 <= h <= 224"',
        lambda context, text, effort: context.bounds(text, effort=effort),
    )


def _add(commands: Commands, name: str, subject: str, answer: str, example: str, question: _Question) -> None:
    parser = commands.add_parser(
        name,
        help=answer,
        description=f"Print {answer}.",
        epilog=f"example: {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("text", metavar=subject)
    parser.add_argument("--given", action="append", default=[], metavar="FACT", help="a fact that holds; repeatable")
    parser.add_argument(
        "--declare", action="append", default=[], metavar="NAME", help="a symbol that may be any integer; repeatable"
    )
    parser.add_argument("--json", action="store_true", help="print the result as the service sends it")
    parser.add_argument(
        "--default-min",
        type=integer_or_none,
        default=0,
        metavar="N",
        help="the least value of every symbol, or 'none' (default: 0)",
    )
    parser.add_argument("--effort", type=float, metavar="X", help="a multiple of the default budget")
    # Otherwise argparse takes an expression such as "-n" for an option. It has no public switch for this.
    parser._negative_number_matcher = re.compile(r"-[^-]")
    parser.set_defaults(run=_answer, question=question)


def _answer(options: argparse.Namespace) -> int:
    context = Context(options.default_min)
    for name in options.declare:
        context.declare(name, None)
    warnings: list[str] = []
    try:
        for fact in options.given:
            with _pointing_into(fact):
                warnings += context.assume(fact, effort=options.effort).warnings
    except Conflict as conflict:
        if options.json:
            print(json.dumps(conflict.to_dict()))
        raise DimsolveError(f"the given facts conflict: {conflict}") from None
    with _pointing_into(options.text):
        result = options.question(context, options.text, options.effort)
    result = dataclasses.replace(result, warnings=tuple(warnings))
    for warning in warnings:
        print(f"dimsolve: warning: {warning} (here, with --declare or --default-min)", file=sys.stderr)
    print(json.dumps(result.to_dict()) if options.json else wording.in_words(result, options.text))
    return 0 if result and not result.requires else 1


@contextlib.contextmanager
def _pointing_into(text: str) -> Iterator[None]:
    """Show where in `text` an error lies."""
    try:
        yield
    except InvalidInput as error:
        raise DimsolveError(wording.located(error, text)) from None
