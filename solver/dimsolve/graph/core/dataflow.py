"""A control-flow graph and a worklist solver. Nothing here knows of ONNX or of shapes."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Binding = TypeVar("Binding")
State = TypeVar("State")


class FlowGraph(Generic[Binding]):
    """Numbered points joined by edges. A point holds a binding, or is a split or a merge and holds none.

    Point 0 is the entry, and the point added last is the exit.
    """

    def __init__(self) -> None:
        self.bindings: list[Binding | None] = [None]
        self.successors: list[list[int]] = [[]]
        self.predecessors: list[list[int]] = [[]]

    @classmethod
    def chain(cls, bindings: Iterable[Binding]) -> FlowGraph[Binding]:
        """Straight-line code: the i-th binding is point i + 1."""
        graph = cls()
        for binding in bindings:
            graph.bind(binding, graph.exit)
        return graph

    @classmethod
    def loop(cls, body: Binding) -> FlowGraph[Binding]:
        """A body that runs any number of times."""
        graph = cls()
        head = graph.merge(0)
        test = graph.split(head)
        graph.connect(graph.bind(body, test), head)
        graph.merge(test)
        return graph

    @property
    def exit(self) -> int:
        return len(self.bindings) - 1

    def bind(self, binding: Binding, after: int) -> int:
        return self._add(binding, (after,))

    def split(self, after: int) -> int:
        return self._add(None, (after,))

    def merge(self, *after: int) -> int:
        return self._add(None, after)

    def connect(self, source: int, target: int) -> None:
        self.successors[source].append(target)
        self.predecessors[target].append(source)

    def _add(self, binding: Binding | None, sources: Iterable[int]) -> int:
        point = len(self.bindings)
        self.bindings.append(binding)
        self.successors.append([])
        self.predecessors.append([])
        for source in sources:
            self.connect(source, point)
        return point


def solve(
    graph: FlowGraph[Binding],
    boundary: State,
    transfer: Callable[[Binding, State], State | None],
    merge: Callable[[list[State]], State],
    *,
    backward: bool = False,
) -> list[State | None]:
    """The state that leaves each point, at a fixpoint. None marks a point that is never reached.

    `boundary` enters at the entry, or at the exit when running backward. `transfer` returns None for a
    binding that cannot complete. Around a cycle, `transfer` or `merge` must widen, so that states cannot
    keep changing for ever.
    """
    sources, targets = (graph.successors, graph.predecessors) if backward else (graph.predecessors, graph.successors)
    start, direction = (graph.exit, -1) if backward else (0, 1)
    states: list[State | None] = [None] * len(graph.bindings)
    pending, queued = [start * direction], {start}  # a heap in flow order, so a merge waits for its arms
    while pending:
        point = heapq.heappop(pending) * direction
        queued.remove(point)
        arriving = [state for source in sources[point] if (state := states[source]) is not None]
        if point == start:
            arriving.append(boundary)
        entering = arriving[0] if len(arriving) == 1 else merge(arriving)
        binding, old = graph.bindings[point], states[point]
        leaving = entering if binding is None else transfer(binding, entering)
        if leaving is None or (old is not None and leaving == old):
            continue
        states[point] = leaving
        for target in targets[point]:
            if target not in queued:
                queued.add(target)
                heapq.heappush(pending, target * direction)
    return states
