"""The rules' side of the solver: simplified dims, decided conditions, and a record of what nodes require."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from dimsolve.arguments import checked_name
from dimsolve.context import solver_of, working_context
from dimsolve.decide.solver import Solver
from dimsolve.errors import Conflict, InvalidInput
from dimsolve.expr import syntax
from dimsolve.expr.syntax import Node, call, show
from dimsolve.graph.core.dims import (
    Condition,
    Dim,
    Formula,
    Shape,
    Truth,
    all_of,
    any_of,
    claim_of,
    eq,
    ge,
    is_unwieldy,
    le,
    lt,
    names,
    ne,
    product,
    select,
    tree_of,
)
from dimsolve.graph.core.errors import Impossible
from dimsolve.graph.shapes.ledger import Dispute, Fact, FactKind, Ledger
from dimsolve.graph.shapes.products import Quotient
from dimsolve.graph.shapes.rewording import OPTIONAL_EFFORT, reworded
from dimsolve.results import Reason

_CHOICES = frozenset({"min", "max", "select", "broadcast"})  # without one, searching finds no shorter form
_MOST_LEAVES = 1000  # of a dim


class Sizes:
    """A solver, the node that is speaking to it, and the symbols made up along the way.

    With `explaining`, requirements go to a solver of their own and never simplify a later one, so a
    conflict is stated over the inputs and lists every node that takes part. Without `assuming`, no size is
    taken to be positive for the sake of a formula, and no shape is taken from the file. With `certain`, no
    formula rests on the limits of machine arithmetic or on one side of a dispute either.
    """

    def __init__(self, explaining: bool = False, assuming: bool = True, certain: bool = False) -> None:
        self.assuming, self.certain = assuming and not certain, certain
        self.assumptions: set[Reason] = set()
        self.context = working_context()
        self.solver = solver_of(self.context)
        self.ledger = Ledger()
        self.label = ""
        self.input_names: list[str] = []
        self.made_up: dict[str, str] = {}  # symbol -> label of the node that made it
        self.taken_names: set[str] = set()
        self.limits: dict[Condition, str] = {}  # within which machine arithmetic matches the formulas
        self.int64_values: dict[Formula, str] = {}  # what nodes compute in int64, which could wrap around
        self.unsupported: dict[tuple[str, str], None] = {}  # the name and op of each node that has no rule
        self.disputes: dict[tuple[str, str], Dispute] = {}  # by the node's label, and the detail
        self.declared: dict[str, None] = {}  # the tensors whose shapes were taken from the file
        self.doubtful = False  # whether the node that speaks reads such a tensor, or one made from it
        self.rank_condition: Condition | None = None  # which, if decided, would settle a rank that was left unknown
        self._solvers = [Solver(), self.solver] if explaining else [self.solver]  # requirements go to the first
        self._simplified: dict[Node, Dim] = {}
        self._decided: dict[Node, bool | None] = {}
        self._formulas: dict[Node, Formula] = {}

    def expression(self, text: str) -> Formula:
        return Formula(self.solver.parser.expression(text))

    def claim(self, text: str) -> Condition:
        return Condition(self.solver.parser.claim(text))

    def symbol(self, name: str) -> Formula:
        """An input's dim. These are declared first, so that no made-up symbol ever replaces one."""
        if name not in self.taken_names:
            self.taken_names.add(name)
            self.input_names.append(name)
            for solver in self._solvers:
                solver.declare(syntax.symbol(checked_name(name)), 0, None, stated=False)
        return self._settled(syntax.symbol(name))

    def fresh(self, high: Dim | None = None, low: Dim = 0) -> Formula:
        """A new symbol for a size that the input sizes do not determine."""
        op, number = self.label.partition(" ")[0].rpartition(".")[2], len(self.made_up)
        while (name := f"{op.lower() if op.isidentifier() else 'size'}.{number}") in self.taken_names:
            number += 1
        self.taken_names.add(name)
        self.made_up[name] = self.label
        symbol = self._settled(syntax.symbol(name))
        if low != 0:
            self.state(ge(symbol, self.simplify(low)), "definition")
        if high is not None:
            self.state(le(symbol, self.simplify(high)), "definition")
        return symbol

    def check_name(self, name: str, where: str = "") -> None:
        """Refuse a name of the user's that is neither an input dim nor a made-up symbol."""
        if name not in self.taken_names:
            known = ", ".join([*self.input_names, *self.made_up]) or "none"
            raise InvalidInput(f"'{name}'{where} is not an input dim; the model has {known}")

    def simplify(self, dim: Dim) -> Dim:
        if isinstance(dim, int) or dim.settled:
            return dim
        resolved = self.resolve(dim)
        if is_unwieldy(resolved, _MOST_LEAVES) and self.holds(ge(resolved, 0)):
            self.ledger.complete = False
            return self.fresh()
        return resolved

    def resolve(self, dim: Dim) -> Dim:
        """Simplify even a settled dim, which later facts may have made shorter."""
        if isinstance(dim, int):
            return dim
        known = self._simplified.get(dim.tree)
        if known is None:
            worth_searching = not dim.settled and any(part.op in _CHOICES for part in syntax.walk(dim.tree))
            tree = self.solver.simplify(dim.tree, OPTIONAL_EFFORT if worth_searching else 0)
            known = tree.value if tree.op == "int" else self._settled(tree)
            self._simplified[dim.tree] = self._simplified[tree] = known
        return known

    def decide(self, claim: Truth) -> bool | None:
        """True if the claim is proved, False if it is refuted, else None."""
        if isinstance(claim, bool):
            return claim
        tree = claim.tree
        if tree not in self._decided:
            answer = self.solver.check(tree, effort=OPTIONAL_EFFORT)
            self._decided[tree] = None if answer.requires else {"always": True, "never": False}.get(answer.verdict)
        return self._decided[tree]

    def holds(self, claim: Truth) -> bool:
        return self.decide(claim) is True

    def same(self, left: Dim, right: Dim) -> bool:
        return left == right or self.holds(self._equality(left, right))

    def _equality(self, left: Dim, right: Dim) -> Truth:
        """Two products of several sizes are compared factor by factor, which keeps the questions linear."""
        if _is_nonlinear_product(left) and _is_nonlinear_product(right):
            return Quotient(self, [left], [right]).is_one()
        return eq(left, right)

    def require(self, claim: Truth, kind: FactKind = "required") -> None:
        """Record that the node runs only if `claim` holds."""
        if self.certain and not self.is_about_inputs(claim):
            return  # a rewrite gains little from it, and such facts pile up where no size may be assumed positive
        if claim is True or self.holds(claim):
            return
        if isinstance(claim, bool):
            raise Impossible(Reason("false", self.label))
        for part in reworded(self.solver, claim.tree):
            self.state(Condition(part), "assumed" if self.doubtful and kind == "required" else kind)

    def assume(self, claim: Truth) -> bool:
        """Take for granted what inference needs rather than the node, unless that is ruled out."""
        verdict = self.decide(claim)
        if verdict is None and self.assuming:
            self.require(claim, "assumed")
            return True
        return bool(verdict)

    def kind_of(self, conflicts: Iterable[Impossible]) -> FactKind:
        """How to record a fact that rules out these conflicts. If they rest on an assumption, so does the fact."""
        return "required" if all(self.assumptions.isdisjoint(each.conflict) for each in conflicts) else "assumed"

    def state(self, claim: Truth, kind: FactKind) -> None:
        """Add a fact just as it is written."""
        if claim is True:
            return
        tree = claim_of(claim)
        if not self._add(tree, show(tree), self._solvers[:1] if kind == "required" else self._solvers):
            self.ledger.facts.append(Fact(Condition(tree), self.label, kind))
            if kind == "assumed":
                self.assumptions.add(Reason(show(tree), self.label))
            self._forget()

    def suppose(self, claim: Truth, text: str | None = None) -> None:
        """Take a claim as true without recording it: a branch's condition, or what the user gave as `text`."""
        self._add(claim_of(claim), text or show(claim_of(claim)), self._solvers)
        self._forget()

    def _add(self, claim: Node, text: str, solvers: list[Solver]) -> bool:
        """Whether the claim was implied already."""
        try:
            accepted = [solver.assume(claim, text, self.label) for solver in solvers]
        except Conflict as conflict:
            raise Impossible(Reason(text, self.label), conflict.conflict, conflict.irreducible) from None
        return accepted[0].implied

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
        sides = tree_of(left), tree_of(right)
        self.require(Condition(call("broadcastable", *sides)))
        return self.simplify(Formula(call("broadcast", *sides)))

    def numel(self, shape: Iterable[Dim]) -> Dim:
        return self.simplify(product(shape))

    def wrapped(self, index: Dim, size: Dim) -> Dim:
        """An index that counts from the end when it is negative."""
        negative = self.decide(lt(index, 0))
        if negative is None:
            return select(lt(index, 0), index + size, index)
        return index + size if negative else index

    def rely_on(self, limits: Sequence[Truth]) -> bool:
        """Note the limits within which machine arithmetic matches a formula. False if no size is within them."""
        if self.certain:
            return all(map(self.holds, limits))
        if any(limit not in self.limits and self.decide(limit) is False for limit in limits):
            return False
        for limit in limits:
            if isinstance(limit, Condition):
                self.limits.setdefault(limit, self.label)
        return True

    @contextlib.contextmanager
    def branch(self) -> Iterator[Ledger]:
        """A block whose facts go to a ledger of their own, and leave the context at its end."""
        outer, label, self.ledger = self.ledger, self.label, Ledger()
        try:
            with contextlib.ExitStack() as scopes:
                for solver in self._solvers:
                    scopes.enter_context(solver.scopes.temporary())
                yield self.ledger
        finally:
            self.ledger, self.label = outer, label
            self._forget()

    def is_about_inputs(self, written: Dim | Truth) -> bool:
        return not self.made_up or not any(name in self.made_up for name in names(written))

    def _settled(self, tree: Node) -> Formula:
        """One object for each form, so that comparing shapes mostly compares identities."""
        formula = self._formulas.get(tree)
        if formula is None:
            formula = self._formulas[tree] = Formula(tree, settled=True)
        return formula

    def _forget(self) -> None:
        self._simplified.clear()
        self._decided.clear()


def _is_nonlinear_product(dim: Dim) -> bool:
    tree = tree_of(dim)
    return tree.op == "*" and len(tree.names) > 1 and sum(bool(factor.names) for factor in tree.args) > 1


def _complexity(dim: Dim) -> int:
    return 0 if isinstance(dim, int) else len(str(dim))
