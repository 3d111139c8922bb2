"""`suggest`: simple facts that make a claim hold."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TypeAlias

from dimsolve.analyses.suggest.sufficient_ranges import BoxFinder, box_facts
from dimsolve.decide.inquiry import Exhausted, Search
from dimsolve.errors import Conflict
from dimsolve.expr.syntax import Node, all_of, call, conjuncts
from dimsolve.expr.syntax.definedness import defined
from dimsolve.expr.syntax.printer import show
from dimsolve.tensors.algebra import distinct
from dimsolve.tensors.results import Suggestion, Suggestions

_MOST_SUGGESTIONS = 8
_Facts: TypeAlias = Sequence[Node]


def suggest(search: Search, claim: Node) -> Suggestions:
    if search.solver.check(claim, False, search.effort):
        return Suggestions((Suggestion(()),))
    candidates: list[_Facts] = []
    relations: list[_Facts] = [[claim]]
    with contextlib.suppress(Exhausted):
        if search.possible(claim) is False:
            return Suggestions(())
        relations = _relations(search, claim)
        candidates = [box_facts(box) for box in BoxFinder(search, claim).ranked()]
    search.renew()
    with contextlib.suppress(Exhausted):
        candidates = _weakest(search, candidates)[: _MOST_SUGGESTIONS - 1]
        relations = [facts for facts in relations if not any(_implies(search, facts, box) for box in candidates)]
    texts = (tuple(map(show, facts)) for facts in [*candidates, *relations] if _works(search, facts, claim))
    return Suggestions(tuple(map(Suggestion, dict.fromkeys(texts)))[:_MOST_SUGGESTIONS])


def _relations(search: Search, claim: Node) -> list[_Facts]:
    """The parts of the claim that are still open, and then each of its alternatives."""
    parts = distinct([*(conjuncts(defined(claim)) if claim.partial else []), *conjuncts(claim)])
    alternatives = list(claim.args[:_MOST_SUGGESTIONS]) if claim.op == "or" else []
    if claim.op == "broadcastable":
        alternatives = [all_of(call("==", claim.args[0], other) for other in claim.args[1:])]
    return [[part for part in parts if not search.proves(part)], *map(conjuncts, alternatives)]


def _implies(search: Search, stronger: _Facts, weaker: _Facts) -> bool:
    return search.proves(all_of(weaker), *stronger)


def _weakest(search: Search, candidates: list[_Facts]) -> list[_Facts]:
    """The candidates that no other one contains. Of two that are equivalent, the first stays."""
    kept: list[_Facts] = []
    for facts in candidates:
        if not any(_implies(search, facts, other) for other in kept):
            kept = [*(other for other in kept if not _implies(search, other, facts)), facts]
    return kept


def _works(search: Search, facts: _Facts, claim: Node) -> bool:
    """Try the advice as its reader would: state the facts, then ask again."""
    solver = search.solver
    try:
        with solver.scopes.temporary():
            consistent = all(solver.assume(fact, None, None, search.effort).verified for fact in facts)
            return consistent and bool(solver.check(claim, False, search.effort))
    except Conflict:
        return False
