"""What nodes leave on record as their rules run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from dimsolve.graph.core.dims import Condition, Truth

FactKind = Literal["required", "assumed", "definition"]


@dataclass(frozen=True, slots=True)
class Fact:
    """What a node needs, what inference assumed for its sake, or the bounds of a symbol it made up."""

    claim: Condition
    label: str
    kind: FactKind


@dataclass(slots=True)
class Ledger:
    """The facts of one graph or branch, and whether they are all that its nodes need."""

    facts: list[Fact] = field(default_factory=list)
    complete: bool = True


@dataclass(frozen=True, slots=True)
class Dispute:
    """A node to which the spec and the usual runtime give different shapes, `when` a condition holds."""

    node: str
    op: str
    when: Truth
    detail: str
