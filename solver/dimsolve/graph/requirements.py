"""The facts that nodes stated, sorted into what the input sizes must satisfy and what only the data can."""

from __future__ import annotations

from dataclasses import dataclass

from dimsolve.context import Context
from dimsolve.graph.dims import Condition
from dimsolve.graph.sizes import Fact, Sizes
from dimsolve.graph.wording import reworded
from dimsolve.results import Result


@dataclass(frozen=True)
class Requirement(Result):
    """A claim and the node it comes from. If `assumed`, it is inference that needs it, rather than the node."""

    fact: str
    label: str
    assumed: bool = False


def input_requirements(sizes: Sizes) -> tuple[Requirement, ...]:
    """In node order, without those that later ones imply: each of seven convolutions raises the least length."""
    facts = [fact for fact in sizes.ledger.facts if fact.kind != "definition" and sizes.is_about_inputs(fact.claim)]
    later = Context()
    kept = [fact for fact in reversed(facts) if not later.assume(fact.claim.text, effort=0).implied]
    return tuple(map(_requirement, reversed(kept)))


def data_requirements(sizes: Sizes) -> tuple[Requirement, ...]:
    facts = [fact for fact in sizes.ledger.facts if fact.kind != "definition" and not sizes.is_about_inputs(fact.claim)]
    return tuple(map(_requirement, facts))


def exactness_limits(sizes: Sizes) -> tuple[Requirement, ...]:
    """Where formulas rest on float or int32 arithmetic, the sizes within which that is known to be exact."""
    limits: dict[str, str] = {}
    for limit, label in sizes.limits.items():
        for part in () if sizes.holds(limit) else reworded(sizes.context, limit.text):
            if sizes.is_about_inputs(Condition(part)):
                limits.setdefault(part, label)
    return tuple(Requirement(fact, label) for fact, label in limits.items())


def _requirement(fact: Fact) -> Requirement:
    return Requirement(fact.claim.text, fact.label, fact.kind == "assumed")
