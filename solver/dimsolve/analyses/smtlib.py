"""A context as an SMT-LIB 2.6 script."""

from __future__ import annotations

import json

from dimsolve.expr.syntax import Node, SmtWriter, call, holding, show, symbol, within
from dimsolve.tensors.algebra import show_dims
from dimsolve.tensors.table import TensorTable


def to_smtlib(table: TensorTable, claim: Node | None = None) -> str:
    """The script's models are the context's; with a claim, those of them in which it is defined and false."""
    solver, writer = table.solver, SmtWriter()
    body = []
    for name in dict.fromkeys([*solver.names, *(claim.names if claim else ())]):
        spelt = writer.symbol(name)
        body.append(f"(declare-const {spelt} Int){_comment(None if spelt.strip('|') == name else name)}")
        limits = within(symbol(name), *solver.declared_range(name))
        if limits.args:
            body.append(f"(assert {writer.term(limits)})")
    for entry in solver.entries:
        body.append(f"(assert {writer.term(holding(entry.claim))}){_comment(entry.label)}")
    body += [_comment(f"tensor {name}: {show_dims(tensor.dims)}").lstrip() for name, tensor in table.tensors.items()]
    if claim:
        body.append(f"(assert {writer.term(holding(call('not', claim)))}){_comment(f'unsat proves {show(claim)}')}")
    return "\n".join(["(set-logic QF_NIA)", *writer.definitions(), *body, "(check-sat)", ""])


def _comment(text: str | None) -> str:
    return "" if text is None else f" ; {json.dumps(text)}"
