"""`Context`: the library's front door."""

from __future__ import annotations

from typing import Any, cast

from dimsolve.analyses import export
from dimsolve.context.tensors import TensorOps
from dimsolve.errors import InvalidInput
from dimsolve.tensors import reporting
from dimsolve.tensors.results import Description


class Context(TensorOps):
    """Integer symbols and facts about them. Every answer speaks about all the models of those facts."""

    def fork(self) -> Context:
        """An independent copy, with the same tensors and checkpoints. Substitution callbacks are not copied."""
        copy = self._empty_twin()
        export.fork(self._table, copy._table)
        return copy

    def export(self, default_min: int | None = 0) -> list[dict[str, Any]]:
        """JSON ops that rebuild this context, with its labels, checkpoints and symbol ages.

        `default_min` is that of the context that will run them. If this one's differs, each symbol is declared.
        """
        return export.export(self._table, self._limit("default_min", default_min))

    def to_smtlib(self) -> str:
        """An SMT-LIB script with the same models."""
        from dimsolve.tensors import smtlib  # loaded on first use, like the other large algorithms

        return smtlib.to_smtlib(self._table)

    def describe(self) -> Description:
        """The symbols, facts, stores, tensors and checkpoints."""
        return reporting.describe(self._table)

    def __str__(self) -> str:
        return str(self.describe())

    def _empty_twin(self) -> Context:
        return Context(self.default_min, limits=self._solver.limits)


def join(*contexts: Context) -> Context:
    """A new context that admits every model of every arm: what holds after branches meet.

    It keeps shared facts and equalities, hulls of ranges, common strides, and the tensors that all arms have.
    """
    if contexts and (join_remotely := getattr(contexts[0], "_join_remotely", None)):
        return cast(Context, join_remotely(contexts))  # contexts that a service holds are joined there
    if not contexts or not all(isinstance(context, Context) for context in contexts):
        raise InvalidInput("join takes one or more contexts")
    joined = contexts[0]._empty_twin()
    from dimsolve.analyses.join import join as join_tables

    join_tables([context._table for context in dict.fromkeys(contexts)], joined._table)
    return joined
