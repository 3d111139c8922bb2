"""Reading the fields of the ops on tensors, and refusing bad ones by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any, TypeVar

from dimsolve.arguments import as_integer
from dimsolve.errors import InvalidInput
from dimsolve.expr.syntax import Node, Undefined, evaluate, integer, show
from dimsolve.tensors.algebra import Dims, is_literal, largest_constant
from dimsolve.tensors.table import TensorTable

MAX_RANK = 64  # as in NumPy
MAX_LIST = 4096
MAX_OPERANDS = 64  # of one broadcast, whose fact relates every pair of them

_Choice = TypeVar("_Choice", bound=str)


def checked_list(field: str, value: object, most: int = MAX_LIST) -> list[Any]:
    if isinstance(value, str | bytes | Mapping | Set) or not isinstance(value, Iterable):
        raise InvalidInput(f"{field} must be a list, not {type(value).__name__}")
    items = list(value)
    if len(items) > most:
        raise InvalidInput(f"{field} has {len(items):,} entries; the limit is {most:,}", "limit_exceeded")
    return items


def checked_mapping(field: str, value: object) -> Mapping[Any, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{field} must be a mapping from names, not {type(value).__name__}")
    return value


def checked_integer(field: str, value: Any) -> int:
    """`value` as a plain integer. NumPy's integers are taken; floats and booleans are not."""
    if (number := as_integer(value)) is None:
        raise InvalidInput(f"{field} must be an integer, not {type(value).__name__}")
    return number


def checked_count(value: object, default: int, most: int) -> int:
    limit = default if value is None else checked_integer("limit", value)
    if not 1 <= limit <= most:
        raise InvalidInput(f"limit must be from 1 to {most:,}", "limit_exceeded" if limit > 0 else "invalid_argument")
    return limit


def checked_choice(field: str, value: object, choices: tuple[_Choice, ...]) -> _Choice:
    for choice in choices:
        if isinstance(value, str) and value.strip().lower() == choice:
            return choice
    raise InvalidInput(f"{field} must be {' or '.join(map(repr, choices))}, not {str(value)[:80]!r}")


def checked_tensor_name(field: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidInput(f"{field} must be a tensor's name")
    return value


def read_shape(table: TensorTable, field: str, shape: object) -> Dims:
    """A list of sizes, or the dims of the tensor that it names."""
    if isinstance(shape, str):
        return table[shape].dims
    return _read_dims(table, field, checked_list(field, shape, MAX_RANK), 0)


def read_open_shape(table: TensorTable, shape: object) -> list[Node | None]:
    """A list of sizes, with None where it has null or -1."""
    dims = _read_dims(
        table, "shape", [-1 if dim is None else dim for dim in checked_list("shape", shape, MAX_RANK)], -1
    )
    return [None if is_literal(dim, -1) else dim for dim in dims]


def read_target(table: TensorTable, to: object) -> Dims:
    """The target of a reshape: a shape in which one dim may be -1."""
    if isinstance(to, str):
        return table[to].dims
    dims = _read_dims(table, "to", checked_list("to", to, MAX_RANK), -1)
    open_axes = [str(axis) for axis, dim in enumerate(dims) if is_literal(dim, -1)]
    if len(open_axes) > 1:
        raise InvalidInput(f"only one dim of 'to' may be -1, but dims {' and '.join(open_axes)} are", "invalid_shape")
    return dims


def negative_size(field: str, axis: int, size: int) -> InvalidInput:
    return InvalidInput(f"dim {axis} of {field} is {size}, and a size cannot be negative", "invalid_shape")


def _read_dims(table: TensorTable, field: str, shape: list[Any], least: int) -> Dims:
    dims = tuple(_read_dim(table, field, axis, dim, least) for axis, dim in enumerate(shape))
    digits = table.solver.limits.literal_digits
    if largest_constant(dims) >= 10**digits and not table.solver.is_trusting:
        raise InvalidInput(f"the constant dims of {field} multiply to more than {digits} digits", "constant_too_large")
    return dims


def _read_dim(table: TensorTable, field: str, axis: int, dim: object, least: int) -> Node:
    if dim is None:
        raise InvalidInput(f"dim {axis} of {field} is null, which only the shape of a 'tensor' op may have")
    try:
        node = table.solver.parser.expression(dim)
    except InvalidInput as error:
        raise InvalidInput(f"dim {axis} of {field}: {error.detail}", error.code, error.column) from None
    if node.names:
        return node
    try:
        size = evaluate(node, {})
    except Undefined:
        raise InvalidInput(f"dim {axis} of {field} is undefined: {show(node)}", "invalid_shape") from None
    if size < least:
        raise negative_size(field, axis, size)
    return integer(size)
