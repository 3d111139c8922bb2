"""Puts a framework's questions to dimsolve, here or over HTTP, and keeps the report.

Each question carries all its premises and the context holds no fact, so a remembered answer cannot go stale and
cannot reach a question that has fewer premises. No symbol has a default range: a hook states every limit.
"""

from __future__ import annotations

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

from dimsolve.arguments import checked_effort
from dimsolve.client import Client, ServiceError
from dimsolve.context import Context
from dimsolve.errors import Conflict, InvalidInput
from dimsolve.expr.syntax import Node, any_of, conditions, negation, show
from dimsolve.integrations.report import Question, Report

Premises = tuple[Node, ...]
Value = bool | int | None
_Result = TypeVar("_Result")


class Prover:
    def __init__(self, context: Context, effort: float | None, report: Report) -> None:
        self.report = report
        self._context = context
        self._effort = effort
        self._reported: set[tuple[Node, Premises]] = set()
        self.value = functools.cache(self._value)

    def decide(self, question: Node, given: Premises) -> Value:
        """The `value`, put in the report."""
        answer = self.value(question, given)
        if (question, given) not in self._reported:
            self._reported.add((question, given))
            self.report.questions.append(Question(show(question), tuple(map(show, given)), answer))
        return answer

    def _value(self, question: Node, given: Premises) -> Value:
        """The one value that a claim or an integer has wherever `given` holds, if that is proved outright."""
        if not question.is_claim:
            resolved = self._ask(self._context.resolve, question, given)
            return resolved.value if resolved is not None and resolved.verified and not resolved.requires else None
        checked = self._ask(self._context.check, question, given)
        if checked is None or checked.requires or not checked.verified:
            return None
        return {"always": True, "never": False}.get(checked.verdict)

    def extremes(self, expr: Node, given: Premises) -> tuple[int | None, int | None]:
        """The least and the greatest value, each None unless it is known to be attained."""
        bounds = self._ask(self._context.bounds, expr, given)
        return (bounds.min, bounds.max) if bounds is not None and bounds.exact else (None, None)

    def suggestions(self, claim: Node, given: Premises) -> list[tuple[str, ...]]:
        advice = self._ask(self._context.suggest, claim, given)
        return [] if advice is None else [tuple(suggestion.facts) for suggestion in advice.suggestions]

    def _ask(self, op: Callable[..., _Result], subject: Node, given: Premises) -> _Result | None:
        """None if there is no result to be had, which leaves the question to the framework."""
        if self.report.error:
            return None
        started = time.perf_counter()
        try:
            return op(subject, given=given, effort=self._effort)
        except (Conflict, InvalidInput):  # the premises admit no size, or are past one of the solver's limits
            return None
        except ServiceError as error:
            # Frameworks swallow exceptions from many of their questions, and each retry would stall the compile.
            self.report.error = f"dimsolve's service failed, so the compiler went on alone: {error}"
            warnings.warn(self.report.error, RuntimeWarning, stacklevel=1)
            return None
        finally:
            self.report.seconds += time.perf_counter() - started


def where_defined(checked: Node) -> Node:
    """The premise that a framework's check gives.

    To dimsolve a fact also says that it is defined: no divisor is 0, and no float is too large to be followed. The
    check may well pass where that is not so.
    """
    return any_of([*map(negation, conditions(checked)), checked])


@contextlib.contextmanager
def connect(url: str | None, token: str | None, effort: float | None) -> Iterator[Prover]:
    checked_effort(effort)
    if url is None:
        if token is not None:
            raise InvalidInput("a token is for a service, so it needs a url")
        yield Prover(Context(default_min=None), effort, Report())
        return
    with Client(url, token) as client:
        client.solve([])  # a wrong address or token is an error now, not a slower compile
        yield Prover(client.context(default_min=None, stored=False), effort, Report())
