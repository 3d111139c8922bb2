"""Answers PyTorch's questions from the premises that each may use."""

from __future__ import annotations

from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from dimsolve.expr.syntax import defined
from dimsolve.integrations.prover import Premises, Prover, Value
from dimsolve.integrations.torch import premises
from dimsolve.integrations.torch.failures import Witness
from dimsolve.integrations.torch.translate import Translation, translate


class Assistant:
    def __init__(self, prover: Prover) -> None:
        self.witness = Witness(prover)
        self._prover = prover

    def evaluate(self, env: ShapeEnv, expr: Any, is_recorded_guard: bool) -> Any:
        """The SymPy constant that `expr` always equals, or None."""
        question = translate(env.replace(expr))
        if is_recorded_guard:
            answer = self._validate(env, expr, question)
        elif (answer := self.decide(env, question)) is None and torch.compiler.is_exporting():
            self.witness.note_open_question(env)
        return None if answer is None else sympy.sympify(answer)

    def decide(self, env: ShapeEnv, question: Translation | None) -> Value:
        """Ranges are tried alone first, since that answer is remembered however many guards follow."""
        if question is None or not premises.can_ask(env, question):
            return None
        given = premises.ranges(env, question.symbols)
        if not self._is_settled(question, given):
            given += premises.facts(env, question.symbols)
        return self._answer(env, question, given)

    def _validate(self, env: ShapeEnv, guard: Any, question: Translation | None) -> Value:
        """Whether a guard that PyTorch has recorded holds over the whole of its ranges, which are all that may be used.

        One that holds only from a Dim's min of 1 or 2 is no reason to refuse the export, but must still be checked.
        """
        if question is None or not premises.can_ask(env, question):
            return None
        checked = premises.ranges(env, question.symbols)
        declared = premises.ranges(env, question.symbols, as_declared=True)
        if declared == checked or self._is_settled(question, checked):
            return self._answer(env, question, checked)
        if not self._answer(env, question, declared):
            return None
        premises.keep_checking(env, guard)
        return True

    def _is_settled(self, question: Translation, given: Premises) -> bool:
        return self._is_exact(question, given) and self._prover.value(question.tree, given) is not None

    def _answer(self, env: ShapeEnv, question: Translation, given: Premises) -> Value:
        answer = self._prover.decide(question.tree, given) if self._is_exact(question, given) else None
        if answer is not None:
            premises.note_proof(env, question.symbols)
        return answer

    def _is_exact(self, question: Translation, given: Premises) -> bool:
        """Floats are followed only within limits, and asking about those first saves a much harder question."""
        return not question.has_floats or self._prover.value(defined(question.tree), given) is True

    def explain(self, error: BaseException, ends_export: bool) -> None:
        """If shapes caused the error, say where they break, in a note on it and in the report."""
        for failure in self.witness.explain(error, ends_export):
            error.add_note(str(failure))
            self._prover.report.failures.append(failure)
