"""`guards`: run-time shape checks as source code. `plan` decides what to compute; `python` and `c` spell it."""

from __future__ import annotations

from dimsolve.analyses.guards.c import emit_c
from dimsolve.analyses.guards.plan import plan_guards
from dimsolve.analyses.guards.python import emit_python
from dimsolve.decide.inquiry import Search
from dimsolve.tensors.results import Guards, Language
from dimsolve.tensors.table import TensorTable


def emit_guards(table: TensorTable, search: Search, language: Language) -> Guards:
    plan = plan_guards(table, search)
    code = emit_python(plan) if language == "python" else emit_c(plan)
    return Guards(code, plan.unchecked, tuple(plan.inputs), tuple(plan.symbols))
