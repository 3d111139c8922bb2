"""Computing each distinct dim once: from the inputs, or from the first tensor that has it where that is shorter."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from dimsolve.expr.syntax import Node
from dimsolve.graph.core.dims import Dim, Formula, Shape, all_of, ge
from dimsolve.graph.core.values import Tensor, Value
from dimsolve.graph.onnx.simplify.folding import Pool
from dimsolve.graph.onnx.simplify.scope import Carrier, Scope
from dimsolve.graph.shapes.sizes import Sizes

_OPS = {"+": ("Add", 7), "*": ("Mul", 7), "//": ("Div", 7), "%": ("Mod", 10), "min": ("Min", 12), "max": ("Max", 12)}
_SHAPE_SLICES = 15  # the opset from which `Shape` takes a range of axes
_LONGEST = 12  # leaves of a formula that is worth trying as arithmetic


@dataclass(frozen=True)
class Literal:
    value: int | tuple[int, ...]


@dataclass(frozen=True)
class ShapeOf:
    tensor: str
    span: tuple[int, int] | None = None


@dataclass(frozen=True)
class Call:
    op: str
    operands: tuple[Plan, ...]


Plan = Literal | ShapeOf | Call


class DimBuilder:
    """Plans the nodes for a scalar or a vector of dims. Equal plans share their nodes."""

    def __init__(self, sizes: Sizes, pool: Pool, opset: int) -> None:
        self._sizes, self._pool, self._opset = sizes, pool, opset
        self._by_name: dict[str, Carrier] = {}

    def note(self, scope: Scope, name: str, value: Value | None) -> None:
        """Remember a tensor that was just defined, if it is the first to have its shape or one of its dims."""
        if isinstance(value, Tensor) and value.shape:
            shape = tuple(map(self._sizes.resolve, value.shape))
            carrier = self._by_name[name] = Carrier(name, shape, scope.groups[-1])
            for key in (shape, *shape):
                scope.carriers.setdefault(key, carrier)

    def plan(self, scope: Scope, value: Value | None) -> Plan | None:
        if not isinstance(value, Tensor) or value.dtype != "int64" or not value.values or len(value.shape or ()) > 1:
            return None
        dims = tuple(self._sizes.resolve(each) for each in value.values if isinstance(each, int | Formula))
        if len(dims) < len(value.values) or all(isinstance(dim, int) for dim in dims):
            return None
        return self._vector(scope, dims) if value.shape else self._dim(scope, dims[0], scalar=True)

    def _vector(self, scope: Scope, dims: Shape) -> Plan | None:
        options: list[Plan | None] = []
        for key in (dims, *(dim for dim in dims if isinstance(dim, Formula))):
            carrier = scope.carriers.get(key)
            if carrier is not None and all(dim in carrier.shape for dim in dims):
                axes = range(len(dims)) if carrier.shape == dims else [carrier.shape.index(dim) for dim in dims]
                options.append(self._axes(carrier, list(axes)))
        parts: list[Plan | None] = []
        for fixed, run in itertools.groupby(dims, key=lambda dim: isinstance(dim, int)):
            listed = tuple(run)
            parts += [Literal(listed)] if fixed else [self._dim(scope, dim, scalar=False) for dim in listed]  # type: ignore[arg-type]
        return _cheapest(scope, [parts[0] if len(parts) == 1 else _call("Concat", parts), *options])

    def _dim(self, scope: Scope, dim: Dim, scalar: bool) -> Plan | None:
        if isinstance(dim, int):
            return Literal(dim if scalar else (dim,))
        options = [self._arithmetic(scope, dim.tree, scalar)]
        if (carrier := scope.carriers.get(dim)) is not None:
            axis = carrier.shape.index(dim)
            options.append(
                Call("Gather", (ShapeOf(carrier.name), Literal(axis))) if scalar else self._axes(carrier, [axis])
            )
        return _cheapest(scope, options)

    def _axes(self, carrier: Carrier, axes: Sequence[int]) -> Plan:
        if list(axes) == list(range(len(carrier.shape))):
            return ShapeOf(carrier.name)
        if self._opset >= _SHAPE_SLICES and list(axes) == list(range(axes[0], axes[-1] + 1)):
            return ShapeOf(carrier.name, (axes[0], axes[-1] + 1))
        return Call("Gather", (ShapeOf(carrier.name), Literal(tuple(axes))))

    def _arithmetic(self, scope: Scope, tree: Node, scalar: bool) -> Plan | None:
        if tree.size > _LONGEST:
            return None
        operands = [arg.value if arg.op == "int" else Formula(arg) for arg in tree.args]
        if tree.op == "neg":
            return _call("Neg", [self._dim(scope, operands[0], scalar)])
        if tree.op == "ceildiv":
            return self._dim(scope, (operands[0] + (operands[1] - 1)) // operands[1], scalar)
        if tree.op not in _OPS or self._opset < _OPS[tree.op][1]:
            return None
        if tree.op in ("//", "%") and not self._sizes.holds(all_of(ge(operands[0], 0), ge(operands[1], 1))):
            return None  # ONNX's division truncates
        parts = [self._dim(scope, operand, scalar) for operand in operands]
        return functools.reduce(lambda left, right: _call(_OPS[tree.op][0], [left, right]), parts)

    def build(self, scope: Scope, plan: Plan) -> str:
        if isinstance(plan, Literal):
            return self._pool.integers(plan.value)
        if plan not in scope.results:
            if isinstance(plan, ShapeOf):
                node = scope.made("Shape", plan.tensor, **dict(zip(("start", "end"), plan.span or (), strict=False)))
                self._by_name[plan.tensor].after.append(node)
            else:
                operands = [self.build(scope, operand) for operand in plan.operands]
                node = scope.made(plan.op, *operands, **({"axis": 0} if plan.op == "Concat" else {}))
                scope.append(node)
            scope.results[plan] = node.output
        return scope.results[plan][0]


def _call(op: str, operands: Sequence[Plan | None]) -> Plan | None:
    known = tuple(operand for operand in operands if operand is not None)
    return Call(op, known) if len(known) == len(operands) else None


def _cheapest(scope: Scope, options: Sequence[Plan | None]) -> Plan | None:
    return min(filter(None, options), key=lambda plan: len(_missing(scope, plan)), default=None)


def _missing(scope: Scope, plan: Plan) -> set[Plan]:
    """The steps of a plan that have no node yet."""
    if isinstance(plan, Literal) or plan in scope.results:
        return set()
    return {plan}.union(*(_missing(scope, operand) for operand in getattr(plan, "operands", ())))
