"""The rules' side of a `Context`: simplified dims, decided conditions, and a record of what nodes require."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar, cast

from dimsolve.context import Context
from dimsolve.errors import Conflict
from dimsolve.expr import syntax
from dimsolve.expr.syntax.printer import show, show_name
from dimsolve.graph.core.dims import Condition, Dim, Formula, Shape, Truth, all_of, any_of, eq, ge, le, lt, ne, product
from dimsolve.graph.core.errors import Impossible
from dimsolve.graph.shapes.products import Quotient
from dimsolve.graph.shapes.rewording import OPTIONAL_EFFORT, reworded
from dimsolve.results import Reason

_Written = TypeVar("_Written", Dim, Truth)
FactKind = Literal["required", "assumed", "definition"]

_CHOICE = re.compile(r"\b(?:min|max|select|broadcast)\(")  # without one, searching finds no shorter form
_LONGEST_FORMULA = 4000  # characters; past this a formula helps nobody, and it may be doubling at every node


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


class Sizes:
    """A context, the node that is speaking to it, and the symbols made up along the way.

    With `explaining`, requirements go to a context of their own and never simplify a later one, so a
    conflict is stated over the inputs and lists every node that takes part. Without `assuming`, no size is
    taken to be positive for the sake of a formula.
    """

    def __init__(self, explaining: bool = False, assuming: bool = True) -> None:
        self.assumptions: set[Reason] = set()
        self._assuming = assuming
        self.context = Context()
        self.ledger = Ledger()
        self.label = ""
        self.input_names: list[str] = []
        self.made_up: dict[str, str] = {}  # symbol -> label of the node that made it
        self.taken_names: set[str] = set()
        self.limits: dict[Condition, str] = {}  # within which machine arithmetic matches the formulas
        self.unsupported: dict[tuple[str, str], None] = {}  # the name and op of each node that has no rule
        self._requirements = Context() if explaining else self.context
        self._parser = self.context._solver.parser
        self._simplified: dict[str, Dim] = {}
        self._decided: dict[str, bool | None] = {}
        self._formulas: dict[str, Formula] = {}

    def symbol(self, name: str) -> Formula:
        """An input's dim. These are declared first, so that no made-up symbol ever replaces one."""
        if name not in self.taken_names:
            self.taken_names.add(name)
            self.input_names.append(name)
            for context in self._contexts():
                context.declare(name)
        return self._settled(show_name(name))

    def fresh(self, high: Dim | None = None, low: Dim = 0) -> Formula:
        """A new symbol for a size that the input sizes do not determine."""
        stem, number = self.label.partition(" ")[0].rpartition(".")[2].lower() or "size", len(self.made_up)
        while (name := f"{stem}.{number}") in self.taken_names:
            number += 1
        self.taken_names.add(name)
        self.made_up[name] = self.label
        symbol = self._settled(show_name(name))
        if low != 0:
            self.state(ge(symbol, self.simplify(low)), "definition")
        if high is not None:
            self.state(le(symbol, self.simplify(high)), "definition")
        return symbol

    def simplify(self, dim: Dim) -> Dim:
        if isinstance(dim, int) or dim.settled:
            return dim
        resolved = self.resolve(dim)
        if isinstance(resolved, Formula) and len(resolved.text) > _LONGEST_FORMULA and self.holds(ge(resolved, 0)):
            self.ledger.complete = False
            return self.fresh()
        return resolved

    def resolve(self, dim: Dim) -> Dim:
        """Simplify even a settled dim, which later facts may have made shorter."""
        if isinstance(dim, int):
            return dim
        known = self._simplified.get(dim.text)
        if known is None:
            worth_searching = not dim.settled and _CHOICE.search(dim.text)
            answer = self.context.resolve(dim.text, effort=OPTIONAL_EFFORT if worth_searching else 0)
            known = self._settled(answer.expr) if answer.value is None else answer.value
            self._simplified[dim.text] = self._simplified[answer.expr] = known
        return known

    def decide(self, claim: Truth) -> bool | None:
        """True if the claim is proved, False if it is refuted, else None."""
        if isinstance(claim, bool):
            return claim
        if claim.text not in self._decided:
            answer = self.context.check(claim.text, effort=OPTIONAL_EFFORT)
            self._decided[claim.text] = (
                None if answer.requires else {"always": True, "never": False}.get(answer.verdict)
            )
        return self._decided[claim.text]

    def holds(self, claim: Truth) -> bool:
        return self.decide(claim) is True

    def same(self, left: Dim, right: Dim) -> bool:
        return left == right or self.holds(self._equality(left, right))

    def _equality(self, left: Dim, right: Dim) -> Truth:
        """Two products of several sizes are compared factor by factor, which keeps the questions linear."""
        if all(isinstance(dim, Formula) and _is_nonlinear_product(self.tree(dim.text)) for dim in (left, right)):
            return Quotient(self, [left], [right]).is_one()
        return eq(left, right)

    def require(self, claim: Truth, kind: FactKind = "required") -> None:
        """Record that the node runs only if `claim` holds."""
        if claim is True or self.holds(claim):
            return
        if claim is False:
            raise Impossible(Reason("false", self.label))
        for part in reworded(self.context, str(claim)):
            self.state(Condition(part), kind)

    def assume(self, claim: Truth) -> bool:
        """Take for granted what inference needs rather than the node, unless that is ruled out."""
        verdict = self.decide(claim)
        if verdict is None and self._assuming:
            self.require(claim, "assumed")
            return True
        return bool(verdict)

    def state(self, claim: Truth, kind: FactKind) -> None:
        """Add a fact just as it is written."""
        if claim is True:
            return
        text = "false" if claim is False else str(claim)
        try:
            accepted = self._requirements.assume(text, label=self.label)
            if kind != "required" and self._requirements is not self.context:
                self.context.assume(text, label=self.label)
        except Conflict as conflict:
            raise Impossible(Reason(text, self.label), conflict.conflict, conflict.irreducible) from None
        if not accepted.implied:
            self.ledger.facts.append(Fact(Condition(text), self.label, kind))
            if kind == "assumed":
                self.assumptions.add(Reason(text, self.label))
            self._forget()

    def equate(self, left: Dim, right: Dim) -> Dim:
        """Require two dims to be equal, and give the simpler."""
        if left == right:
            return left
        if isinstance(left, int) and isinstance(right, int):
            raise Impossible(Reason(f"{left} == {right}", self.label))
        left, right = sorted((self.simplify(left), self.simplify(right)), key=_complexity)
        self.require(self._equality(right, left))
        return left

    def require_stretch(self, dim: Dim, target: Dim) -> None:
        """Require `dim` to broadcast to `target`, in that direction only."""
        if dim == 1 or dim == target:
            return
        if isinstance(dim, int):
            self.equate(dim, target)
        else:
            self.require(any_of(eq(dim, target), eq(dim, 1)))

    def broadcast(self, *shapes: Shape) -> Shape:
        result = shapes[0]
        for shape in shapes[1:]:
            if shape and shape != result:
                longer, shorter = (result, shape) if len(result) >= len(shape) else (shape, result)
                extra = len(longer) - len(shorter)
                result = (*longer[:extra], *map(self._broadcast_dims, longer[extra:], shorter))
        return result

    def _broadcast_dims(self, left: Dim, right: Dim) -> Dim:
        if right == 1 or left == right:
            return left
        if left == 1:
            return right
        if isinstance(left, int) and isinstance(right, int):
            raise Impossible(Reason(f"broadcastable({left}, {right})", self.label))
        if self.same(left, right):
            return min(left, right, key=_complexity)
        if self.decide(all_of(any_of(eq(left, 1), eq(right, 1)), ne(left, right))) is False:  # neither can stretch
            return self.equate(left, right)
        self.require(Condition(f"broadcastable({left}, {right})"))
        return self.simplify(Formula(f"broadcast({left}, {right})"))

    def numel(self, shape: Iterable[Dim]) -> Dim:
        return self.simplify(product(shape))

    def wrapped(self, index: Dim, size: Dim) -> Dim:
        """An index that counts from the end when it is negative."""
        negative = self.decide(lt(index, 0))
        if negative is None:
            return Formula(f"select({index} < 0, {index + size}, {index})")
        return index + size if negative else index

    def rely_on(self, limits: Sequence[Truth]) -> bool:
        """Note the limits within which machine arithmetic matches a formula. False if no size is within them."""
        if any(limit not in self.limits and self.decide(limit) is False for limit in limits):
            return False
        for limit in limits:
            if isinstance(limit, Condition):
                self.limits.setdefault(limit, self.label)
        return True

    def tree(self, text: str) -> syntax.Node:
        return self._parser.expression(text)

    def names(self, written: Dim | Truth) -> tuple[str, ...]:
        return self._tree(written).names if isinstance(written, Formula | Condition) else ()

    def is_about_inputs(self, written: Dim | Truth) -> bool:
        return not self.made_up or not any(name in self.made_up for name in self.names(written))

    def is_total(self, *dims: Dim) -> bool:
        """Whether the dims are defined at every size, so that they can be used outside the branch they came from."""
        return not any(isinstance(dim, Formula) and self._tree(dim).partial for dim in dims)

    def margin(self, claim: Condition) -> Dim | None:
        """An expression that is positive exactly when an ordering such as `a < b` holds."""
        tree = self._tree(claim)
        if tree.op == "not":
            tree = syntax.negation(tree.args[0])
        if tree.op not in ("<", "<=", ">", ">="):
            return None
        left, right = (Formula(show(side)) for side in tree.args)
        return (right - left if "<" in tree.op else left - right) + ("=" in tree.op) * 1

    def substituted(self, written: _Written, name: str, replacement: Dim) -> _Written:
        if not isinstance(written, Formula | Condition) or name not in self.names(written):
            return written
        replacements: Mapping[str, syntax.Node] = {name: self._parser.expression(str(replacement))}
        return cast(_Written, type(written)(show(syntax.substitute(self._tree(written), replacements))))

    @contextlib.contextmanager
    def branch(self) -> Iterator[Ledger]:
        """A block whose facts go to a ledger of their own, and leave the context at its end."""
        outer, label, self.ledger = self.ledger, self.label, Ledger()
        try:
            with contextlib.ExitStack() as scopes:
                for context in self._contexts():
                    scopes.enter_context(context.scope())
                yield self.ledger
        finally:
            self.ledger, self.label = outer, label
            self._forget()

    def suppose(self, claim: Truth) -> None:
        """Take a claim as true without recording it: a branch's condition, or what the user gave."""
        text = str(claim).lower() if isinstance(claim, bool) else claim.text
        try:
            for context in self._contexts():
                context.assume(text, label=self.label)
        except Conflict as conflict:
            raise Impossible(Reason(text, self.label), conflict.conflict, conflict.irreducible) from None
        self._forget()

    def _tree(self, written: Formula | Condition) -> syntax.Node:
        return (self._parser.expression if isinstance(written, Formula) else self._parser.claim)(written.text)

    def _contexts(self) -> list[Context]:
        return [self.context] if self._requirements is self.context else [self._requirements, self.context]

    def _settled(self, text: str) -> Formula:
        """One object for each form, so that comparing shapes mostly compares identities."""
        formula = self._formulas.get(text)
        if formula is None:
            formula = self._formulas[text] = Formula(text, settled=True)
        return formula

    def _forget(self) -> None:
        self._simplified.clear()
        self._decided.clear()


def _is_nonlinear_product(tree: syntax.Node) -> bool:
    return tree.op == "*" and len(tree.names) > 1 and sum(bool(factor.names) for factor in tree.args) > 1


def _complexity(dim: Dim) -> int:
    return 0 if isinstance(dim, int) else len(dim.text)
