"""`Loop`, `Scan` and `SequenceMap`: the body is run until the guess about what it carries reproduces itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimsolve.graph.core import dataflow
from dimsolve.graph.core.dims import (
    Condition,
    Dim,
    Formula,
    ceildiv,
    eq,
    ge,
    implies,
    is_total,
    lt,
    maximum,
    minimum,
    select,
    substituted,
)
from dimsolve.graph.core.errors import Impossible
from dimsolve.graph.core.graph import Body, Graph
from dimsolve.graph.core.values import Scalar, Tensor, TensorList, Value
from dimsolve.graph.onnx.node import Node, Outputs, rule
from dimsolve.graph.onnx.rules.branches import restate
from dimsolve.graph.onnx.rules.sequences import any_item
from dimsolve.graph.shapes.carried import Carried, Iteration
from dimsolve.graph.shapes.sizes import Ledger

_ENDLESS = 2**62  # a `while` loop is exported with the greatest int64 as its trip count


class _Loop:
    """A body that takes what it carries first among its results, after `skipped` others."""

    def __init__(
        self,
        node: Node,
        initial: Sequence[Value],
        limit: Dim | None,
        arguments: Callable[[Formula, list[Value]], list[Value]],
        skipped: int = 0,
    ) -> None:
        self.node = node
        self.iteration = Iteration(node)
        self.frame: Graph | None = None  # None: the body cannot run even once
        self.results: list[Value] = []
        self._ledger = Ledger()
        self._limit, self._arguments, self._skipped = limit, arguments, skipped
        graph = dataflow.FlowGraph.loop("body")
        start = [self.iteration.start(value) for value in initial]
        self.carried = dataflow.solve(graph, start, self._run_body, lambda states: states[-1])[graph.exit] or start

    def _run_body(self, attribute: str, carried: list[Carried]) -> list[Carried] | None:
        """The guesses, each widened as far as one more iteration shows that it must be."""
        node, count = self.node, self.iteration.count
        try:
            with node.sizes.branch() as ledger:
                node.sizes.suppose(True if self._limit is None else lt(count, self._limit))
                inputs = self._arguments(count, [self.iteration.entering(guess) for guess in carried])
                frame = node.frame.run_subgraph(node, attribute, inputs)
                results = frame.outputs
                if len(results) < self._skipped + max(len(carried), len(node.output_names)):
                    raise node.error(f"'{attribute}' has too few outputs")
                if node.op == "Scan":  # unlike a Loop, it cannot change the shape of its state
                    for guess, result in zip(carried, results, strict=False):
                        self.iteration.require_unchanged(guess, result)
                widened = list(map(self.iteration.widened, carried, results[self._skipped :]))
        except Impossible as conflict:
            self.frame, self.conflict = None, conflict
            return None
        self.frame, self.results, self._ledger = frame, results, ledger
        return widened

    def finish(self, trips: Dim) -> list[Value]:
        """What is carried out of the loop. The body's facts must hold in the first and the last iteration."""
        node = self.node
        if self.frame is None:
            if node.sizes.decide(eq(trips, 0)) is False:
                raise self.conflict
            node.require(eq(trips, 0))
            node.count_flops(0)
            return [self.iteration.leaving(guess, 0, None) for guess in self.carried]
        node.bodies = (Body(self.frame, times=trips, iteration=self.iteration.name),)
        self._restate_facts(trips)
        last = self.results[self._skipped :]
        return [self.iteration.leaving(guess, trips, value) for guess, value in zip(self.carried, last, strict=False)]

    def _restate_facts(self, trips: Dim) -> None:
        node, iteration = self.node, self.iteration
        node.sizes.ledger.complete &= self._ledger.complete
        for fact in self._ledger.facts:
            if not iteration.is_function_of_count(fact.claim):
                node.sizes.ledger.complete &= fact.kind == "definition"
                continue
            for count in (0, trips - 1):
                restate(node, fact, implies(ge(trips, 1), substituted(fact.claim, iteration.name, count)))
            if not node.holds(implies(lt(iteration.count, trips), fact.claim)):
                node.incomplete()

    def scanned(self, trips: Dim, axes: Sequence[int] = ()) -> list[Value]:
        """The results that are stacked over the iterations."""
        stacks: list[Value] = []
        for index, value in enumerate(self.results[self._skipped + len(self.carried) :]):
            if not isinstance(value, Tensor) or value.shape is None:
                stacks.append(Tensor(None, getattr(value, "dtype", None)))
                continue
            shape = [dim if self.iteration.is_invariant(dim) else self.node.fresh() for dim in value.shape]
            shape = [dim if is_total(dim) else select(ge(trips, 1), dim, 0) for dim in shape]
            shape.insert(self.node.axis(axes[index], len(shape) + 1) if index < len(axes) else 0, trips)
            stacks.append(Tensor(tuple(shape), value.dtype))
        return stacks


@rule("Loop")
def loop(node: Node) -> Outputs:
    limit = node.dims(0, 1)[0] if node.has(0) and node.tensor(0).scalar is not None else None
    unlimited = not node.has(0) or (isinstance(limit, int) and limit >= _ENDLESS)
    limit = None if unlimited or limit is None else node.sizes.simplify(maximum(limit, 0))
    starts = node.values(1, 1)[0] if node.has(1) else True
    initial = [value or Tensor(None) for value in node.inputs[2:]]
    going = Tensor(node.tensor(1).shape if node.has(1) else (), "bool", (True,))
    if going.shape is None or not all(dim == 1 for dim in going.shape):
        going = Tensor(going.shape, "bool")

    def arguments(count: Formula, carried: list[Value]) -> list[Value]:
        if isinstance(starts, Condition | bool):
            node.sizes.suppose(starts)
        return [Tensor((), "int64", (count,)), going, *carried]

    body = _Loop(node, initial, limit, arguments, skipped=1)
    goes_on = getattr(body.results[0], "scalar", None) if body.results else True
    if not node.has(1) and goes_on is not True:
        goes_on = None  # the spec then ignores the body's condition, but runtimes obey it
    trips = _trips(node, body.iteration, limit, goes_on) if limit is not None or unlimited else None
    if trips is None or not isinstance(starts, Condition | bool):
        runs = starts is True and (unlimited or (limit is not None and node.holds(ge(limit, 1))))
        trips = node.fresh(limit, low=int(runs))
        node.incomplete()
    else:
        trips = node.sizes.simplify(select(starts, trips, 0))
        if isinstance(goes_on, Condition):  # the body's shapes are simpler once it is known how far it counts
            body = _Loop(node, initial, trips, arguments, skipped=1)
    return [*body.finish(trips), *body.scanned(trips)]


def _trips(node: Node, iteration: Iteration, limit: Dim | None, goes_on: Scalar) -> Dim | None:
    """How often a body that has started runs, if its own condition lets the sizes decide that."""
    if goes_on is True:
        return limit
    if goes_on is False:
        return 1 if limit is None else minimum(limit, 1)
    if not isinstance(goes_on, Condition) or not iteration.is_function_of_count(goes_on):
        return None
    margin = _margin(goes_on)
    if margin is None:
        return None
    first, following = (substituted(margin, iteration.name, at) for at in (0, iteration.count + 1))
    step = node.sizes.simplify(margin - following)
    if not isinstance(step, int) or step < 1:
        return None
    trips = maximum(ceildiv(first, step), 0) + 1
    return trips if limit is None else minimum(trips, limit)


def _margin(claim: Condition) -> Dim | None:
    """An expression that is positive exactly when an ordering such as `a < b` holds."""
    op = claim.tree.op
    if op not in ("<", "<=", ">", ">="):
        return None
    left, right = map(Formula, claim.tree.args)
    return (right - left if "<" in op else left - right) + int("=" in op)


@rule("Scan")
def scan(node: Node) -> Outputs:
    count = node.get_positive("num_scan_inputs")
    batched = node.opset < 9  # every operand then had a batch dim first, after an input of lengths
    operands = [node.tensor(index) for index in range(batched, len(node.inputs))]
    axes = node.get_ints("scan_input_axes", [0] * min(count, len(operands)))
    if count > len(operands) or len(axes) != count:
        raise node.error(f"num_scan_inputs is {count}, which does not match its inputs or scan_input_axes")
    if batched:
        batch = node.shape(len(node.inputs) - 1, min_rank=2)[0]
        operands = [Tensor(each.shape and each.shape[1:], each.dtype) for each in operands]
        node.incomplete()
    trips, slices = _sliced(node, operands[-count:], axes)
    body = _Loop(node, operands[:-count], trips, lambda _, carried: [*carried, *slices])
    results = [*body.finish(trips), *body.scanned(trips, node.get_ints("scan_output_axes", ()))]
    if batched:
        node.bodies = ()  # the cost of one row is not the cost of the batch
        tensors = [value if isinstance(value, Tensor) else Tensor(None) for value in results]
        return [Tensor(None if each.shape is None else (batch, *each.shape), each.dtype) for each in tensors]
    return results


def _sliced(node: Node, tensors: Sequence[Tensor], axes: Sequence[int]) -> tuple[Dim, list[Tensor]]:
    """The length that scanned tensors share, and one slice of each."""
    trips: Dim | None = None
    slices = []
    for tensor, axis in zip(tensors, axes, strict=True):
        shape = tensor.shape
        if shape is not None:
            axis = node.axis(axis, len(shape))
            trips = shape[axis] if trips is None else node.equate(trips, shape[axis])
            shape = (*shape[:axis], *shape[axis + 1 :])
        slices.append(Tensor(shape, tensor.dtype))
    return node.fresh() if trips is None else trips, slices


@rule("SequenceMap")
def sequence_map(node: Node) -> Outputs:
    trips = node.sequence(0).length
    operands = [node.sequence(0), *(value or Tensor(None) for value in node.inputs[1:])]
    for operand in operands:
        if isinstance(operand, TensorList):
            trips = node.equate(trips, operand.length)

    def arguments(*_: object) -> list[Value]:
        return [any_item(node, each) if isinstance(each, TensorList) else each for each in operands]

    body = _Loop(node, [], trips, arguments)
    body.finish(trips)
    items = [value if isinstance(value, Tensor) else Tensor(None) for value in body.results]
    return [TensorList(trips, item.dtype, body.iteration.invariant_dims(item.shape)) for item in items]
