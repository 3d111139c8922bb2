"""`guards`: run-time shape checks as source code. `plan` decides what to compute; `python` and `c` spell it."""

from __future__ import annotations

from dimsolve.analyses.guards import c, python
from dimsolve.analyses.guards.plan import plan_guards
from dimsolve.analyses.results import Guards, Language
from dimsolve.decide.inquiry import Inquiry
from dimsolve.errors import InvalidInput
from dimsolve.tensors.table import TensorTable

_LONGEST_NAME = 200


def emit_guards(table: TensorTable, inquiry: Inquiry, language: Language, name: str) -> Guards:
    is_reserved, emit = (python.is_reserved, python.emit) if language == "python" else (c.is_reserved, c.emit)
    if not (name.isascii() and name.isidentifier() and len(name) <= _LONGEST_NAME):
        rule = f"up to {_LONGEST_NAME} ASCII letters, digits and underscores, with no digit first"
        raise InvalidInput(f"name must be {rule}, not {name[:80]!r}")
    if is_reserved(name):
        raise InvalidInput(f"name {name!r} is reserved in {language.title()}, or by the emitted code")
    plan = plan_guards(table, inquiry)
    return Guards(emit(plan, name), plan.unchecked, tuple(plan.inputs), tuple(plan.symbols))
