"""Ops that exchange data with other processes or the host. Shapes are those of one process."""

from __future__ import annotations

from dimsolve.graph.core.dims import Dim, eq
from dimsolve.graph.core.values import Tensor
from dimsolve.graph.stablehlo.node import Node, Outputs, rule
from dimsolve.graph.stablehlo.rules.layout import replaced


def _group_size(node: Node) -> Dim:
    """Groups list replicas. With a channel and no global ids, each also spans every partition."""
    groups, attributes = node.attribute("replica_groups"), node.scope.module.attributes
    listed = getattr(groups.type, "shape", (0,))[-1]
    spans_partitions = node.has_attribute("channel_handle") and not node.has_attribute("use_global_device_ids")
    if not listed or (spans_partitions and "mhlo.num_partitions" not in attributes):
        return node.fresh(low=1)
    return int(listed * attributes["mhlo.num_partitions"].value if spans_partitions else listed)


def _share(node: Node, dim: Dim, parts: Dim) -> Dim:
    node.require(eq(dim % parts, 0))
    return dim // parts


@rule("all_reduce cross-replica-sum", flops=1)
@rule("collective_broadcast collective_permute", flops=0)
def exchanged(node: Node) -> Outputs:
    return node.shapes()


@rule("all_gather", flops=0)
def all_gather(node: Node) -> Outputs:
    axis, size = node.get_int("all_gather_dim"), _group_size(node)
    return [replaced(shape, axis, shape[axis] * size) for shape in node.shapes()]


@rule("reduce_scatter")
def reduce_scatter(node: Node) -> Outputs:
    axis, shape = node.get_int("scatter_dimension"), node.shape(0)
    node.count_flops(*shape)
    return replaced(shape, axis, _share(node, shape[axis], _group_size(node)))


@rule("all_to_all", flops=0)
def all_to_all(node: Node) -> Outputs:
    cut, joined, count = map(node.get_int, ("split_dimension", "concat_dimension", "split_count"))
    pieces = [replaced(shape, cut, _share(node, shape[cut], count)) for shape in node.shapes()]
    return [replaced(piece, joined, piece[joined] * count) for piece in pieces]


@rule("after_all create_token infeed outfeed send recv partition_id replica_id sdy.sharding_group", flops=0)
def as_declared(node: Node) -> Outputs:
    return Tensor(None)
