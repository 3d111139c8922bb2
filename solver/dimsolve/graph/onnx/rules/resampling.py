"""Ops that sample an image at other positions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto

from dimsolve.graph.core.dims import Dim, Shape, ge
from dimsolve.graph.core.values import Scalar
from dimsolve.graph.onnx.node import Node, Outputs, rule
from dimsolve.graph.onnx.rules import scalars
from dimsolve.graph.onnx.rules.creation import shape_attribute, sizes_from

_TAPS = {"linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}  # inputs read along each axis; nearest only copies


def _count_interpolation(node: Node, default_mode: str, shape: Shape, axes: int) -> Shape:
    taps = _TAPS.get(node.get_text("mode", default_mode))
    node.count_flops(2 * taps**axes if taps else 0, *shape)
    return shape


@rule("Resize", "Upsample")
def resize(node: Node) -> Outputs:
    scales_index = 2 if node.op == "Resize" and node.opset >= 11 else 1
    by_sizes = node.has(3) and node.tensor(3).shape != (0,)
    if not by_sizes and not node.has(scales_index) and "scales" not in node.attributes:
        raise node.error("it needs either scales or sizes")
    rank = None
    if node.tensor(0).shape is None and "axes" not in node.attributes and "scales" not in node.attributes:
        rank = len(node.values(3 if by_sizes else scales_index))
    shape = list(node.shape(0, rank))
    axes = node.axes(node.get_ints("axes", range(len(shape))), len(shape))
    old = [shape[axis] for axis in axes]
    if by_sizes:
        new = _sized(node, old, sizes_from(node, 3, len(axes)))
    else:
        scales = node.attribute("scales", AttributeProto.FLOATS, None) or node.values(scales_index, len(axes))
        if len(scales) != len(axes):
            raise node.error(f"scales must have {len(axes)} entries, not {len(scales)}")
        new = [_scaled(node, dim, scale) for dim, scale in zip(old, scales, strict=True)]
    for axis, dim in zip(axes, new, strict=True):
        shape[axis] = dim
    changed = [(before, after) for before, after in zip(old, new, strict=True) if before != after]
    if not all(node.holds(ge(dim, 1)) for pair in changed for dim in pair):
        node.incomplete()  # the spec does not say whether an empty dim can be resized, or be the result
    return _count_interpolation(node, "nearest", tuple(shape), len(changed))


def _scaled(node: Node, dim: Dim, scale: Scalar) -> Dim:
    if scale == 1.0:
        return dim
    if isinstance(scale, float) and not scale > 0:
        raise node.impossible(f"a scale must be positive, not {scale}")
    scaled = scalars.apply(node, "Mul", "float32", scalars.to_float(node, dim, "float32"), scale)
    found = scalars.round_real(node, scaled, up=False)
    if found is None or _crops(node):
        node.incomplete()
        return node.fresh()
    node.require(ge(found, 0))
    return found


def _crops(node: Node) -> bool:
    """With a region of interest, the spec scales its extent and runtimes scale the whole dim."""
    return node.get_text("coordinate_transformation_mode", "") == "tf_crop_and_resize"


def _sized(node: Node, old: Sequence[Dim], sizes: Shape) -> Sequence[Dim]:
    policy = node.get_text("keep_aspect_ratio_policy", "stretch", among=("stretch", "not_larger", "not_smaller"))
    if policy == "stretch":
        return sizes
    if not all(type(dim) is int and dim > 0 for dim in (*old, *sizes)):
        node.incomplete()  # a ratio of sizes is rounded twice, and no formula follows that exactly
        return [node.fresh(size) if policy == "not_larger" else node.fresh(low=size) for size in sizes]
    before = np.array(old, np.float32)
    scale = (min if policy == "not_larger" else max)(np.array(sizes, np.float32) / before)
    return [int(dim) for dim in np.floor(before * scale + 0.5)]


@rule("GridSample")
def grid_sample(node: Node) -> Outputs:
    known = node.tensor(1).shape
    batch, channels, *spatial = node.shape(0, None if known is None else len(known), min_rank=3)
    positions = node.shape(1, len(spatial) + 2)[1:-1]
    batch = node.match(1, (batch, *positions, len(spatial)))[0]
    return _count_interpolation(node, "linear", (batch, channels, *positions), len(spatial))


@rule("AffineGrid")
def affine_grid(node: Node) -> Outputs:
    batch, _, *spatial = sizes = sizes_from(node, 1)
    if len(sizes) not in (4, 5):
        raise node.impossible(f"size must have 4 or 5 entries, not {len(sizes)}")
    node.match(0, (batch, len(spatial), len(spatial) + 1))
    node.count_flops(2 * (len(spatial) + 1) * len(spatial), batch, *spatial)
    return (batch, *spatial, len(spatial))


@rule("RoiAlign", complete=False)
def roi_align(node: Node) -> Outputs:
    regions, _ = node.match(1, (node.shape(2, 1)[0], 4))
    shape = (regions, node.shape(0, 4)[1], node.get_positive("output_height", 1), node.get_positive("output_width", 1))
    if (samples := node.get_int("sampling_ratio", 0)) > 0:  # otherwise the work follows each region's size
        node.count_flops(8 * samples * samples, *shape)
    return shape


@rule("MaxRoiPool", complete=False)
def max_roi_pool(node: Node) -> Outputs:
    regions, width = node.shape(1, 2)
    node.equate(width, 5)
    return (regions, node.shape(0, 4)[1], *shape_attribute(node, "pooled_shape"))
