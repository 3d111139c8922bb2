"""`guards`: run-time shape checks as source code. `plan` decides what to compute; `python` and `c` spell it."""

from __future__ import annotations

from dimsolve.tensors.guards.c import emit_c
from dimsolve.tensors.guards.plan import plan_guards
from dimsolve.tensors.guards.python import emit_python
from dimsolve.tensors.results import Guards, Language
from dimsolve.tensors.search import Search
from dimsolve.tensors.table import TensorTable


def emit_guards(table: TensorTable, search: Search, language: Language) -> Guards:
    plan = plan_guards(table, search)
    code = emit_python(plan) if language == "python" else emit_c(plan)
    return Guards(code, plan.unchecked, tuple(plan.inputs), tuple(plan.symbols))
