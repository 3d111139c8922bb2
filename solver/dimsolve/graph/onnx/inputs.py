"""A graph's inputs, whose dims are the symbols that every other shape is stated in."""

from __future__ import annotations

from onnx import GraphProto, TensorShapeProto, TypeProto, ValueInfoProto

from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax import Node
from dimsolve.graph.core.dims import Dim, Formula, Shape, ge
from dimsolve.graph.core.dtypes import INTEGER_RANGES
from dimsolve.graph.core.values import Fed, Maybe, Tensor, TensorList, Value
from dimsolve.graph.onnx.dtypes import NAMES
from dimsolve.graph.onnx.files import check_names
from dimsolve.graph.shapes.sizes import Sizes

NO_NAME = ("", "?", "-1")  # what exporters write for a dim they know nothing of; two such are unrelated


def fed_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    """The inputs that the caller feeds. Older exports also list every weight, with its own fixed shape."""
    weights = {tensor.name for tensor in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    return [
        value
        for value in graph.input
        if value.name not in weights or not all(_is_fixed(dim) for dim in _dims(value.type))
    ]


def read_inputs(graph: GraphProto, sizes: Sizes) -> dict[str, Value]:
    declared = fed_inputs(graph)
    params = [dim.dim_param for value in declared for dim in _dims(value.type) if dim.dim_param not in NO_NAME]
    check_names((*params, *(value.name for value in declared)))
    reader = _Reader(sizes, list(dict.fromkeys(params)))
    return {value.name: reader.value(value.name, value.type) for value in declared}


def _is_fixed(dim: TensorShapeProto.Dimension) -> bool:
    return dim.HasField("dim_value") and dim.dim_value >= 0


def _dims(kind: TypeProto) -> list[TensorShapeProto.Dimension]:
    if kind.HasField("sequence_type"):
        return _dims(kind.sequence_type.elem_type)
    if kind.HasField("optional_type"):
        return _dims(kind.optional_type.elem_type)
    return list(kind.tensor_type.shape.dim)


class _Reader:
    def __init__(self, sizes: Sizes, params: list[str]) -> None:
        self._sizes = sizes
        trees = {param: self._compound(param) for param in params}
        names = {param for param, tree in trees.items() if tree is None}
        self._params: dict[str, Dim] = {}
        for param, tree in trees.items():
            if tree is not None and names.issuperset(tree.names):
                self._params[param] = Formula(tree) if tree.names else sizes.resolve(Formula(tree))
            else:
                self._params[param] = sizes.symbol(param.replace("`", "'"))  # the one character a name cannot have

    def _compound(self, param: str) -> Node | None:
        try:
            tree = self._sizes.expression(param).tree
        except InvalidInput:
            return None
        return None if tree.op == "name" else tree

    def value(self, name: str, kind: TypeProto) -> Value:
        self._sizes.label = f"input {name}"
        if kind.HasField("optional_type"):
            content = self.value(name, kind.optional_type.elem_type)
            return content if isinstance(content, Maybe) else Maybe(content, None)
        if kind.HasField("sequence_type"):
            element = kind.sequence_type.elem_type.tensor_type
            dims = tuple(dim.dim_value if _is_fixed(dim) else self._params.get(dim.dim_param) for dim in _dims(kind))
            length = self._unnamed(f"{name}.length")
            return TensorList(length, NAMES.get(element.elem_type), dims if element.HasField("shape") else None)
        dtype = NAMES.get(kind.tensor_type.elem_type)
        if not kind.tensor_type.HasField("shape"):
            self._sizes.ledger.complete = False
            return Tensor(None, dtype)
        return Tensor(self._shape(name, kind), dtype, None, Fed() if dtype in INTEGER_RANGES else None)

    def _shape(self, name: str, kind: TypeProto) -> Shape:
        shape: list[Dim] = []
        for axis, dim in enumerate(_dims(kind)):
            if _is_fixed(dim):
                shape.append(dim.dim_value)
            elif dim.dim_param in self._params:
                shape.append(self._params[dim.dim_param])
                self._sizes.require(ge(shape[-1], 0))
            else:
                shape.append(self._unnamed(f"{name}.{axis}"))
        return tuple(shape)

    def _unnamed(self, name: str) -> Formula:
        name = name.replace("`", "'")
        while name in self._sizes.taken_names:
            name += "_"
        return self._sizes.symbol(name)
