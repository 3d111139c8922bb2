"""The facts that nodes stated, sorted into what the input sizes must satisfy and what only the data can."""

from __future__ import annotations

from dataclasses import dataclass

from dimsolve.context import Context
from dimsolve.expr.printer import show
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
    return _irredundant(facts)


def _irredundant(facts: list[Fact]) -> tuple[Requirement, ...]:
    later, later_assumed, kept = Context(), Context(), []
    for fact in reversed(facts):
        tree = later._solver.parser.claim(fact.claim.text)
        has_alternatives = tree.op == "or" and not tree.partial  # a later fact may rule some out
        for text in reversed(reworded(later, fact.claim.text) if has_alternatives else [fact.claim.text]):
            # A fact that divides must not displace the earlier one that keeps its divisor from 0. Nor must one
            # that was derived under an assumption displace that assumption.
            witnesses = [later, later_assumed] if fact.kind == "assumed" else [later]
            if tree.partial or not all([context.assume(text, effort=0).implied for context in witnesses]):  # noqa: C419
                kept.append(Requirement(text, fact.label, fact.kind == "assumed"))
    return tuple(reversed(kept))


def data_requirements(sizes: Sizes) -> tuple[Requirement, ...]:
    facts = [fact for fact in sizes.ledger.facts if fact.kind != "definition" and not sizes.is_about_inputs(fact.claim)]
    return tuple(map(_requirement, facts))


def exactness_limits(sizes: Sizes) -> tuple[Requirement, ...]:
    """Where formulas rest on float or int32 arithmetic, the sizes within which that is known to be exact."""
    tightest: dict[str, tuple[int, Fact]] = {}
    others = []
    for limit, label in sizes.limits.items():
        if not sizes.is_about_inputs(limit) or sizes.holds(limit):
            continue
        for part in reworded(sizes.context, limit.text):
            fact, tree = Fact(Condition(part), label, "required"), sizes.context._solver.parser.claim(part)
            if tree.op == "<=" and tree.args[1].op == "int":
                key, entry = show(tree.args[0]), (tree.args[1].value, fact)
                tightest[key] = min(tightest.get(key, entry), entry, key=lambda pair: pair[0])
            else:
                others.append(fact)
    return tuple(map(_requirement, dict.fromkeys((*(fact for _, fact in tightest.values()), *others))))


def _requirement(fact: Fact) -> Requirement:
    return Requirement(fact.claim.text, fact.label, fact.kind == "assumed")
