"""The facts that nodes stated, sorted into what the input sizes must satisfy and what only the data can."""

from __future__ import annotations

from dataclasses import dataclass

from dimsolve.context import Context
from dimsolve.expr.syntax.printer import show
from dimsolve.graph.core.dims import Condition
from dimsolve.graph.shapes.rewording import reworded
from dimsolve.graph.shapes.sizes import Fact, Sizes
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
    kept = _irredundant(facts[::-1])[::-1]
    if not set(kept) <= set(facts):  # one that was reworded may now imply those after it
        kept = _irredundant(kept)
    return tuple(map(_requirement, kept))


def _irredundant(facts: list[Fact]) -> list[Fact]:
    """Each fact in the light of those before it, unless they imply it."""
    known, assumed, kept = Context(), Context(), []
    for fact in facts:
        tree = known._solver.parser.claim(fact.claim.text)
        if tree.partial:  # it must not displace the fact that keeps its divisor from 0
            kept.append(fact)
            continue
        for text in reworded(known, fact.claim.text) if tree.op == "or" else [fact.claim.text]:
            implied = known.assume(text, effort=0).implied
            if fact.kind == "assumed":  # it stays visible, since other facts were derived under it
                implied = assumed.assume(text, effort=0).implied
            if not implied:
                kept.append(Fact(Condition(text), fact.label, fact.kind))
    return kept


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
