"""Which tensors are live at each node, found backward on the dataflow framework."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from dimsolve.graph import dataflow
from dimsolve.graph.costs.amounts import Amount, Amounts, Term
from dimsolve.graph.engine import Frame
from dimsolve.graph.node import Node


@dataclass(frozen=True)
class Liveness:
    """The lives of a frame's own tensors, weights left out."""

    at_entry: list[str]
    ending: list[list[str]]  # for each node, the tensors that nothing after it needs


def reads(frame: Frame, node: Node) -> list[str]:
    return [name for name in (*node.input_names, *frame.captures.get(node, ())) if name]


def liveness(frame: Frame) -> Liveness:
    own = frame.values.keys() - frame.weights
    ending: dict[Node, list[str]] = {}

    def transfer(node: Node, live: set[str]) -> set[str]:
        """A chain visits each node once, so one set can be updated in place rather than copied for every point."""
        read = reads(frame, node)
        ending[node] = [name for name in dict.fromkeys((*read, *node.output_names)) if name not in live and name in own]
        live.difference_update(node.output_names)
        live.update(read)
        return live

    graph = dataflow.FlowGraph.chain(frame.nodes)
    states = dataflow.solve(graph, set(frame.output_names), transfer, lambda sets: set().union(*sets), backward=True)
    at_entry = own.intersection(states[0] or ())
    return Liveness([name for name in frame.values if name in at_entry], [ending[node] for node in frame.nodes])


def live_bytes(frame: Frame, lives: Liveness, amounts: Amounts) -> Iterator[Amount | None]:
    """The bytes that are live while each node runs. None while a tensor of unknown size is among them."""
    total: dict[Term, int] = {}
    unknown: set[str] = set()

    def change(name: str, sign: int) -> None:
        size = amounts.bytes_of(frame.values[name])
        if size is None:
            unknown.symmetric_difference_update((name,))
            return
        for term, coefficient in size.items():
            total[term] = total.get(term, 0) + sign * coefficient
            if not total[term]:
                del total[term]

    for name in lives.at_entry:
        change(name, 1)
    for node, ending in zip(frame.nodes, lives.ending, strict=True):
        for name in node.output_names:
            if name:
                change(name, 1)
        yield None if unknown else dict(total)
        for name in ending:
            change(name, -1)
