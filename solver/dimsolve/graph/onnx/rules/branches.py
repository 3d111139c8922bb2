"""`If`: each arm runs under its condition, and their results and facts are joined."""

from __future__ import annotations

from dataclasses import dataclass

from dimsolve.graph.core import dataflow
from dimsolve.graph.core.dims import (
    Condition,
    Dim,
    Formula,
    Truth,
    all_of,
    any_of,
    eq,
    implies,
    is_total,
    maximum,
    minimum,
    negate,
    select,
)
from dimsolve.graph.core.errors import Impossible
from dimsolve.graph.core.graph import Body, Graph
from dimsolve.graph.core.values import Maybe, Scalar, Tensor, TensorList, Value, shared_shape
from dimsolve.graph.onnx.node import Node, Outputs, rule
from dimsolve.graph.shapes.sizes import Fact, Ledger

_ARMS = ("then_branch", "else_branch")


def restate(node: Node, fact: Fact, claim: Truth) -> None:
    """State `claim` outside a subgraph on behalf of the inner node that stated `fact`."""
    node.sizes.label = fact.label
    node.sizes.require(claim, fact.kind)
    node.sizes.label = node.label


@rule("If")
def conditional(node: Node) -> Outputs:
    (condition,) = node.values(0, 1)
    if not isinstance(condition, bool | Condition):
        condition = eq(node.fresh(1), 1)  # which way the data goes
    decided = node.sizes.decide(condition)
    if decided is not None:
        frame = _run_arm(node, _ARMS[not decided])
        node.bodies = (Body(frame),)
        return frame.outputs
    branch = _Branch(node, condition)
    arms = dataflow.FlowGraph.branches(zip(_ARMS, (condition, negate(condition)), strict=True))
    joined = dataflow.solve(arms, list[Value](), branch.run, branch.join)[arms.exit]
    if joined is None:
        raise branch.conflicts[0]
    if branch.conflicts:
        branch.restate_facts()
    node.bodies = tuple(Body(arm.frame, arm.condition) for arm in branch.arms)
    return joined


def _run_arm(node: Node, attribute: str) -> Graph:
    frame = node.frame.run_subgraph(node, attribute, [])
    if len(frame.output_names) != len(node.output_names):
        raise node.error(f"'{attribute}' must have {len(node.output_names)} outputs, not {len(frame.output_names)}")
    return frame


@dataclass(frozen=True)
class _Arm:
    condition: Truth
    frame: Graph
    ledger: Ledger


class _Branch:
    def __init__(self, node: Node, condition: Truth) -> None:
        self.node = node
        self.condition = condition
        self.arms: list[_Arm] = []  # those that can run
        self.conflicts: list[Impossible] = []

    def run(self, arm: tuple[str, Truth], _: list[Value]) -> list[Value] | None:
        attribute, condition = arm
        try:
            with self.node.sizes.branch() as ledger:
                self.node.sizes.suppose(condition)
                frame = _run_arm(self.node, attribute)
        except Impossible as conflict:
            self.conflicts.append(conflict)
            return None
        self.arms.append(_Arm(condition, frame, ledger))
        return frame.outputs

    def restate_facts(self) -> None:
        """A branch's facts hold only under its condition. Where the data chooses, one arm's must hold."""
        sizes = self.node.sizes
        if len(self.arms) == 1:
            assumed = not sizes.assumptions.isdisjoint(self.conflicts[0].conflict)
            sizes.require(self.arms[0].condition, "assumed" if assumed else "required")
        if not sizes.is_about_inputs(self.condition):
            needs = [[f.claim for f in arm.ledger.facts if sizes.is_about_inputs(f.claim)] for arm in self.arms]
            assumed = any(fact.kind == "assumed" for arm in self.arms for fact in arm.ledger.facts)
            sizes.require(any_of(*[all_of(*claims) for claims in needs]), "assumed" if assumed else "required")
        for arm in self.arms:
            sizes.ledger.complete &= arm.ledger.complete
            for fact in arm.ledger.facts:
                restate(self.node, fact, implies(arm.condition, fact.claim))

    def join(self, results: list[list[Value]]) -> list[Value]:
        self.restate_facts()
        return list(map(self._value, *results))

    def _value(self, then: Value, otherwise: Value) -> Value:
        if isinstance(then, Tensor) and isinstance(otherwise, Tensor):
            return self._tensor(then, otherwise)
        if isinstance(then, TensorList) and isinstance(otherwise, TensorList):
            element = shared_shape(each.element for each in (then, otherwise) if each.length != 0)
            items = then.items if then.items == otherwise.items else None
            return TensorList(self._dim(then.length, otherwise.length), then.dtype, element, items)
        if isinstance(then, Maybe) and isinstance(otherwise, Maybe):
            contents = [each.content for each in (then, otherwise) if each.present is not False] or [then.content]
            content = self._value(*contents) if len(contents) == 2 else contents[0]
            if not isinstance(content, Maybe):
                return Maybe(content, then.present if then.present == otherwise.present else None)
        return Tensor(None)

    def _tensor(self, then: Tensor, otherwise: Tensor) -> Tensor:
        dtype = then.dtype or otherwise.dtype
        if then.shape is None or otherwise.shape is None or len(then.shape) != len(otherwise.shape):
            return Tensor(None, dtype)
        values = None
        if then.values is not None and otherwise.values is not None and then.shape == otherwise.shape:
            values = tuple(map(self._scalar, then.values, otherwise.values))
        return Tensor(tuple(map(self._dim, then.shape, otherwise.shape)), dtype, values)

    def _scalar(self, then: Scalar, otherwise: Scalar) -> Scalar:
        if then == otherwise or not self.node.sizes.is_about_inputs(self.condition):
            return then if then == otherwise else None
        if isinstance(then, bool | Condition) and isinstance(otherwise, bool | Condition):
            return any_of(all_of(self.condition, then), all_of(negate(self.condition), otherwise))
        if isinstance(then, int | Formula) and isinstance(otherwise, int | Formula):
            return self._dim(then, otherwise)
        return None

    def _dim(self, then: Dim, otherwise: Dim) -> Dim:
        sizes = self.node.sizes
        if sizes.holds(implies(self.condition, eq(then, otherwise))):
            return otherwise
        if sizes.holds(any_of(self.condition, eq(then, otherwise))):
            return then
        chosen = select(self.condition, then, otherwise)
        if sizes.is_about_inputs(self.condition):
            simpler = (pick(then, otherwise) for pick in (minimum, maximum) if is_total(then, otherwise))
            return sizes.simplify(next((dim for dim in simpler if sizes.same(dim, chosen)), chosen))
        symbol = self.node.fresh(maximum(then, otherwise) if is_total(then, otherwise) else None)
        either = any_of(all_of(self.condition, eq(symbol, then)), all_of(negate(self.condition), eq(symbol, otherwise)))
        sizes.state(either, "definition")
        return symbol
