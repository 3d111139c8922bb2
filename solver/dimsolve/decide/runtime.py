"""How a host process governs the solver: where Z3 runs, when to give up, and what to count."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class SmtQuery:
    """One satisfiability question. It is plain data, so another process can answer it."""

    script: str
    variables: tuple[str, ...]
    steps: int
    seconds: float


@dataclass(frozen=True)
class SmtReply:
    """`values` has the query's variables when the status is `sat`."""

    status: Literal["sat", "unsat", "effort", "deadline"]
    values: Mapping[str, int] = field(default_factory=dict)


class BackendLost(Exception):
    """The process that ran Z3 died. A question answers `unknown`; a fact lets this through and applies nothing."""


@dataclass(frozen=True)
class Runtime:
    """Any exception that a hook raises leaves the context as it was before the op."""

    run_smt: Callable[[SmtQuery], SmtReply] | None = None  # None: in this process
    seconds_per_op: float = 10.0
    on_progress: Callable[[], None] | None = None  # called every few hundred steps of a long op
    on_decided: Callable[[str], None] | None = None  # given the step that settled a check


RUNTIME: ContextVar[Runtime] = ContextVar("dimsolve_runtime", default=Runtime())  # noqa: B039 - frozen
