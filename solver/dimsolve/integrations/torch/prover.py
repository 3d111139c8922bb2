"""Puts questions to dimsolve, here or over HTTP.

Each question carries all its premises and nothing is stored between them, so a remembered answer cannot go stale
and cannot reach a question that has fewer premises.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dimsolve.arguments import checked_effort
from dimsolve.client import Client, ServiceError
from dimsolve.context import Context
from dimsolve.context.catalog import apply_op
from dimsolve.errors import InvalidInput
from dimsolve.integrations.torch.report import Report

Json = dict[str, Any]


class Prover:
    def __init__(self, run: Callable[[Json], Json], effort: float | None, report: Report) -> None:
        self._run = run
        self._options = {} if effort is None else {"effort": effort}
        self._report = report
        self.decide = functools.cache(self._decide)

    def _decide(self, text: str, is_claim: bool, given: tuple[str, ...]) -> bool | int | None:
        """The one value that a claim or an integer has wherever `given` holds, if that is proved outright."""
        result = self.ask("check", given, claim=text) if is_claim else self.ask("resolve", given, expr=text)
        if result.get("requires") or not result.get("verified", True):
            return None
        return {"always": True, "never": False}.get(result.get("verdict", "")) if is_claim else result.get("value")

    def ask(self, op: str, given: Sequence[str], **fields: object) -> Json:
        """An op's JSON result. It is empty if there is none to be had, which leaves the question to PyTorch."""
        if self._report.error:
            return {}
        try:
            return self._run({"op": op, "given": list(given), **fields, **self._options})
        except InvalidInput:  # past one of the solver's limits
            return {}
        except ServiceError as error:
            # PyTorch swallows exceptions from many of its questions, and each retry would stall the compile.
            self._report.error = f"dimsolve's service failed, so PyTorch went on alone: {error}"
            warnings.warn(self._report.error, RuntimeWarning, stacklevel=1)
            return {}


@contextlib.contextmanager
def connect(url: str | None, token: str | None, effort: float | None, report: Report) -> Iterator[Prover]:
    checked_effort(effort)
    if url is None:
        if token is not None:
            raise InvalidInput("a token is for a service, so it needs a url")
        yield Prover(functools.partial(apply_op, Context(default_min=None)), effort, report)
        return
    with Client(url, token) as client:
        client.solve([])  # a wrong address or token is an error now, not a slower compile
        yield Prover(lambda op: client.solve([op], default_min=None)[0], effort, report)
