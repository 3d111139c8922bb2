"""Answers PyTorch's questions from the premises that each may use, and keeps the report."""

from __future__ import annotations

import time
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from dimsolve.integrations.torch import premises
from dimsolve.integrations.torch.failures import Witness
from dimsolve.integrations.torch.prover import Prover
from dimsolve.integrations.torch.report import Question, Report
from dimsolve.integrations.torch.translate import Translation, translate


class Assistant:
    def __init__(self, prover: Prover, report: Report) -> None:
        self.witness = Witness(prover)
        self._prover = prover
        self._report = report
        self._reported: set[tuple[str, tuple[str, ...]]] = set()

    def evaluate(self, env: ShapeEnv, expr: Any, is_recorded_guard: bool) -> Any:
        """The SymPy constant that `expr` always equals, or None."""
        answer = self.decide(env, translate(env.replace(expr)), is_recorded_guard)
        if answer is None and not is_recorded_guard and torch.compiler.is_exporting():
            self.witness.note_open_question(env)
        return None if answer is None else sympy.sympify(answer)

    def decide(self, env: ShapeEnv, question: Translation | None, is_recorded_guard: bool = False) -> bool | int | None:
        """Ranges are tried alone first, since that answer is remembered however many guards follow.

        When PyTorch asks whether a guard that it has recorded is needed, ranges are all that may be used.
        """
        if question is None or not premises.are_plain_integers(env, question.symbols):
            return None
        started = time.perf_counter()
        given = premises.ranges(env, question.symbols)
        answer = self._prover.decide(question.text, question.tree.is_claim, given)
        if answer is None and not is_recorded_guard:
            given += premises.facts(env, question.symbols)
            answer = self._prover.decide(question.text, question.tree.is_claim, given)
        if (question.text, given) not in self._reported:
            self._reported.add((question.text, given))
            self._report.questions.append(Question(question.text, given, answer))
        self._report.seconds += time.perf_counter() - started
        return answer

    def explain(self, error: BaseException, ends_export: bool) -> None:
        """If shapes caused the error, say where they break, in a note on it and in the report."""
        started = time.perf_counter()
        for failure in self.witness.explain(error, ends_export):
            error.add_note(str(failure))
            self._report.failures.append(failure)
        self._report.seconds += time.perf_counter() - started
