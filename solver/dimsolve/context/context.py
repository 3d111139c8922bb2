"""`Context`: the ops, and what works on a context as a whole.

What deals in JSON loads on first use, since `import dimsolve` is part of every compile.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, cast

from dimsolve.analyses import export
from dimsolve.context.indices import IndexOps
from dimsolve.context.op import Claim
from dimsolve.context.sympy_assumptions import under_assumptions
from dimsolve.decide.solver import Solver
from dimsolve.errors import InvalidInput
from dimsolve.limits import DEFAULT_LIMITS, Limits
from dimsolve.tensors import reporting
from dimsolve.tensors.results import Description

if TYPE_CHECKING:
    from dimsolve.context.batch import Batch
    from dimsolve.context.records import Record


class Context(IndexOps):
    """Integer symbols and facts about them. Every answer speaks about all the models of those facts."""

    _record: Record | None = None

    def __init__(self, default_min: int | None = 0, *, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(default_min, limits=limits)
        begin_record(self)

    def run(self, ops: Iterable[Mapping[str, Any]], *, atomic: bool = False) -> list[dict[str, Any]]:
        """Run ops in their JSON form, and give their JSON results. A malformed op anywhere applies nothing.

        A conflict is a result, and the others go on. With `atomic` it is the last result, and everything is undone.
        """
        from dimsolve.context.running import run_ops

        return run_ops(self, ops, atomic, self._record)

    @contextlib.contextmanager
    def batch(self, *, atomic: bool = False) -> Iterator[Batch]:
        """A `with` block that runs the ops queued in it at its end, and then raises the first conflict.

        The other ops stay applied, unless `atomic`. If the block itself raises, nothing is run.
        """
        from dimsolve.context.batch import queueing

        with queueing(lambda ops: self.run(ops, atomic=atomic), atomic) as batch:
            yield batch

    def fork(self) -> Context:
        """An independent copy, with the same tensors and checkpoints. Substitution callbacks are not copied."""
        copy = working_context(self.default_min, self._solver.limits)
        copy._solver.copy_from(self._solver)
        return copy if self._record is None else begin_record(copy)

    def __deepcopy__(self, memo: dict[int, Any]) -> Context:
        copy = memo[id(self)] = object.__new__(type(self))
        copy._use(deepcopy(self._solver, memo))
        for name, value in vars(self).items():
            if name not in vars(copy) and not hasattr(Context, name):  # a record shadows the class's names
                setattr(copy, name, deepcopy(value, memo))
        return copy if self._record is None else begin_record(copy)

    def export(self, default_min: int | None = 0) -> list[dict[str, Any]]:
        """JSON ops that rebuild this context, with its labels, checkpoints and symbol ages.

        `default_min` is that of the context that will run them. If this one's differs, each symbol is declared.
        """
        return export.export(self._table, self._limit("default_min", default_min))

    def to_smtlib(self, claim: Claim | None = None) -> str:
        """An SMT-LIB script with the same models.

        With a claim, it is `unsat` exactly when the claim holds in every model in which it is defined.
        """
        from dimsolve.analyses import smtlib

        return smtlib.to_smtlib(self._table, None if claim is None else self._claim(under_assumptions(claim)))

    def describe(self) -> Description:
        """The symbols, facts, stores, tensors and checkpoints."""
        return reporting.describe(self._table)

    def __str__(self) -> str:
        return str(self.describe())


def join(*contexts: Context) -> Context:
    """A new context that admits every model of every arm: what holds after branches meet.

    It keeps shared facts and equalities, hulls of ranges, common strides, and the tensors that all arms have.
    """
    if contexts and (join_remotely := getattr(contexts[0], "_join_remotely", None)):
        return cast(Context, join_remotely(contexts))  # contexts that a service holds are joined there
    if not contexts or not all(isinstance(context, Context) for context in contexts):
        raise InvalidInput("join takes one or more contexts")
    from dimsolve.analyses.join import join as join_tables

    first = contexts[0]
    joined = working_context(first.default_min, first._solver.limits)
    join_tables([context._table for context in dict.fromkeys(contexts)], joined._table)
    return joined if first._record is None else begin_record(joined)


def solver_of(context: Context) -> Solver:
    """The solver behind a context, for the layers above, which work on trees. It writes no record."""
    return context._solver


def working_context(default_min: int | None = 0, limits: Limits = DEFAULT_LIMITS) -> Context:
    """A context for dimsolve's own use, which is not recorded."""
    context = Context.__new__(Context)
    IndexOps.__init__(context, default_min, limits=limits)
    return context


def begin_record(context: Context) -> Context:
    """Record the context from here on, starting with the ops that rebuild it, if DIMSOLVE_RECORD asks for that."""
    if os.environ.get("DIMSOLVE_RECORD"):
        from dimsolve.context.records import record_calls

        context._record = record_calls(context, context.export(context.default_min))
    return context
