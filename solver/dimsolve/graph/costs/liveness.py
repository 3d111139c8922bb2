"""Which tensors are live at each node, found backward on the dataflow framework."""

from __future__ import annotations

import functools
import operator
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
    weights = set(frame.weights)
    bits = {name: index for index, name in enumerate(frame.values) if name not in weights}

    def as_set(names: list[str]) -> int:  # sets of tensors are bit masks, since there is one for every node
        members = 0
        for name in names:
            if name in bits:
                members |= 1 << bits[name]
        return members

    def transfer(node: Node, live_after: int) -> int:
        return live_after & ~as_set(list(node.output_names)) | as_set(reads(frame, node))

    graph = dataflow.FlowGraph.chain(frame.nodes)
    graph.merge(graph.exit)
    union = functools.partial(functools.reduce, operator.or_)
    before = [state or 0 for state in dataflow.solve(graph, as_set(frame.output_names), transfer, union, backward=True)]
    ending = [
        [
            name
            for name in dict.fromkeys((*reads(frame, node), *node.output_names))
            if name in bits and not after >> bits[name] & 1
        ]
        for node, after in zip(frame.nodes, before[2:], strict=True)
    ]
    return Liveness([name for name, bit in bits.items() if before[0] >> bit & 1], ending)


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
