"""`Node`: one ONNX node as its shape rule sees it, and the registry of rules."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from onnx import AttributeProto, helper

from dimsolve.context import Context
from dimsolve.errors import InvalidInput
from dimsolve.graph.dims import Condition, Dim, Formula, Shape, Truth
from dimsolve.graph.dtypes import NAMES
from dimsolve.graph.errors import Impossible, UnknownRank, invalid_model
from dimsolve.graph.sizes import Sizes
from dimsolve.graph.values import MAX_TRACKED, Scalar, Tensor, TensorList, Value
from dimsolve.results import Reason

if TYPE_CHECKING:
    from dimsolve.graph.engine import Body, Frame

Outputs: TypeAlias = Shape | Value | Sequence[Shape | Value]
_Rule = TypeVar("_Rule", bound=Callable[["Node"], Outputs])
_REQUIRED: Any = object()


@dataclass(frozen=True, slots=True)
class Rule:
    infer: Callable[[Node], Outputs]
    flops: int | None
    complete: bool


RULES: dict[tuple[str, str], Rule] = {}


def rule(*ops: str, domain: str = "", flops: int | None = None, complete: bool = True) -> Callable[[_Rule], _Rule]:
    """Register a function as the shape rule of `ops`, in place of any earlier one.

    It takes a `Node` and returns a shape (a tuple of dims) or a `Tensor`, or a list with one for each output.
    `flops` is the work per element of the first output; without it, the rule calls `node.count_flops`, or
    the cost is unknown. `complete=False` says that the op needs more of its operands than the rule requires.
    """

    def register(function: _Rule) -> _Rule:
        for op in ops:
            RULES[standard_domain(domain), op] = Rule(function, flops, complete)
        return function

    return register


def standard_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


class Node:
    """A node's operands and attributes, and the means to state what it requires of them."""

    __slots__ = (
        "attributes", "bodies", "flop_terms", "frame", "input_names", "inputs", "label", "name", "op", "opset",
        "output_names", "outputs", "rule", "sizes",
    )  # fmt: skip

    def __init__(
        self,
        frame: Frame,
        op: str,
        name: str,
        input_names: Sequence[str],
        output_names: Sequence[str],
        attributes: Mapping[str, AttributeProto],
    ) -> None:
        self.frame = frame
        self.sizes: Sizes = frame.sizes
        self.op = op
        self.name = name
        self.label = f"{op} {name}"
        self.input_names = input_names
        self.output_names = output_names
        self.attributes = attributes
        self.opset = 0
        self.rule: Rule | None = None
        self.inputs: list[Value | None] = []
        self.outputs: list[Value] = []
        self.flop_terms: tuple[Shape, ...] | None = None
        self.bodies: tuple[Body, ...] = ()

    @property
    def context(self) -> Context:
        """The solver, for questions. State facts through `require`, so that they are reported."""
        return self.sizes.context

    def has(self, index: int) -> bool:
        """Whether an optional input is given."""
        return index < len(self.inputs) and self.inputs[index] is not None

    def tensor(self, index: int) -> Tensor:
        value = self.inputs[index] if index < len(self.inputs) else None
        if not isinstance(value, Tensor):
            raise self.error(f"input {index} is missing" if value is None else f"input {index} is not a tensor")
        return value

    def tensors(self) -> list[Tensor]:
        return [self.tensor(index) for index in range(len(self.inputs))]

    def sequence(self, index: int) -> TensorList:
        value = self.inputs[index]
        if isinstance(value, Tensor) and value.shape is None:  # an unknown op may have made anything
            return TensorList(self.fresh(), None, None)
        if not isinstance(value, TensorList):
            raise self.error(f"input {index} is not a sequence")
        return value

    def shape(self, index: int, rank: int | None = None, *, min_rank: int = 0) -> Shape:
        """An input's shape. Knowing the `rank` it must have lets inference go on when it is unknown."""
        shape = self.tensor(index).shape
        if shape is None:
            if rank is None:
                raise UnknownRank
            return tuple(self.fresh() for _ in range(rank))
        if rank is not None and len(shape) != rank:
            raise self.impossible(f"input {index} must have rank {rank}, not {len(shape)}")
        if len(shape) < min_rank:
            raise self.impossible(f"input {index} must have at least rank {min_rank}, not {len(shape)}")
        return shape

    def values(self, index: int, count: int | None = None) -> tuple[Scalar, ...]:
        """The elements of a small input, with None for each that is unknown. `count` is how many it must have."""
        tensor = self.tensor(index)
        if tensor.values is not None:
            if count is not None and len(tensor.values) != count:
                raise self.impossible(f"input {index} must have {count} elements, not {len(tensor.values)}")
            return tensor.values
        size = None if tensor.shape is None else self.sizes.numel(tensor.shape)
        if size is not None and count is not None:
            self.equate(size, count)
        elif isinstance(size, int) and size <= MAX_TRACKED:
            count = size
        if count is None:
            raise UnknownRank
        return (None,) * count

    def integers(self, index: int, count: int | None = None) -> list[Dim | None]:
        """`values`, for an input of integers."""
        simplify = self.sizes.simplify
        found = [simplify(each) if isinstance(each, int | Formula) else None for each in self.values(index, count)]
        if None in found:
            self.incomplete()
        return found

    def dims(self, index: int, count: int | None = None) -> Shape:
        """`integers`, for an input of sizes: each unknown one is a fresh symbol."""
        return tuple(self.fresh() if dim is None else dim for dim in self.integers(index, count))

    def constants(self, index: int) -> list[int]:
        """`integers`, for an input such as axes, without which not even the output's rank is known."""
        found = self.integers(index)
        known = [value for value in found if isinstance(value, int)]
        if len(known) < len(found):
            raise UnknownRank
        return known

    def axis(self, axis: int, rank: int) -> int:
        """`axis` counted from the front."""
        if not -rank <= axis < rank:
            raise self.impossible(f"axis {axis} is out of range for rank {rank}")
        return axis % rank

    def axes(self, axes: Sequence[int], rank: int) -> list[int]:
        found = [self.axis(axis, rank) for axis in axes]
        if len(set(found)) < len(found):
            raise self.error(f"axes {list(axes)} name an axis twice")
        return found

    def get_int(self, name: str, default: int = _REQUIRED) -> int:
        value: int = self.attribute(name, AttributeProto.INT, default)
        return value

    def get_ints(self, name: str, default: Sequence[int] = _REQUIRED) -> Sequence[int]:
        value: Sequence[int] = self.attribute(name, AttributeProto.INTS, default)
        return value

    def get_text(self, name: str, default: str = _REQUIRED, *, among: Sequence[str] = ()) -> str:
        value = self.attribute(name, AttributeProto.STRING, default)
        text: str = value.decode(errors="replace") if isinstance(value, bytes) else value
        if among and text not in among:
            raise self.error(f"attribute '{name}' is '{text}', not one of {', '.join(among)}")
        return text

    def get_positive(self, name: str, default: int = _REQUIRED) -> int:
        value = self.get_int(name, default)
        if value < 1:
            raise self.error(f"attribute '{name}' must be positive, not {value}")
        return value

    def get_dtype(self, name: str, default: str | None = _REQUIRED) -> str | None:
        code = self.get_int(name) if default is _REQUIRED else self.get_int(name, 0)
        if code == 0 and default is not _REQUIRED:
            return default
        if code not in NAMES:
            raise self.error(f"attribute '{name}' is {code}, which is not a data type")
        return NAMES[code]

    def attribute(self, name: str, kind: int, default: Any = _REQUIRED) -> Any:
        """The value of an attribute of the `onnx.AttributeProto` type `kind`."""
        found = self.attributes.get(name)
        if found is None:
            if default is _REQUIRED:
                raise self.error(f"attribute '{name}' is missing")
            return default
        if found.type != kind:
            expected, actual = (AttributeProto.AttributeType.Name(each).lower() for each in (kind, found.type))
            raise self.error(f"attribute '{name}' must be of type {expected}, not {actual}")
        return found.i if kind == AttributeProto.INT else helper.get_attribute_value(found)

    def require(self, claim: Truth | str) -> None:
        """State what the sizes must satisfy for this node to run."""
        self.sizes.require(Condition(claim) if isinstance(claim, str) else claim)

    def holds(self, claim: Truth | str) -> bool:
        """Whether a claim is proved for all valid sizes."""
        return self.sizes.holds(Condition(claim) if isinstance(claim, str) else claim)

    def equate(self, left: Dim, right: Dim) -> Dim:
        """Require two dims to be equal, and give the simpler."""
        return self.sizes.equate(left, right)

    def match(self, index: int, expected: Sequence[Dim]) -> Shape:
        """Require an input, if it is given, to have a shape."""
        if not self.has(index) or self.tensor(index).shape is None:
            return tuple(expected)
        return tuple(map(self.sizes.equate, expected, self.shape(index, len(expected))))

    def stretch(self, index: int, target: Shape) -> None:
        """Require an input, if it is given, to broadcast to `target` without changing it."""
        shape = self.tensor(index).shape if self.has(index) else None
        if shape is not None and len(shape) > len(target):
            raise self.impossible(f"input {index} must have at most rank {len(target)}, not {len(shape)}")
        for dim, full in zip(reversed(shape or ()), reversed(target), strict=False):
            self.sizes.require_stretch(dim, full)

    def broadcast(self, *shapes: Shape) -> Shape:
        """Require shapes to broadcast as in NumPy, and give the result."""
        return self.sizes.broadcast(*shapes)

    def fresh(self, high: Dim | None = None, low: Dim = 0) -> Formula:
        """A new symbol, within inclusive bounds, for a dim that depends on the data."""
        return self.sizes.fresh(high, low)

    def incomplete(self) -> None:
        """Note that the node needs something of its operands that could not be stated."""
        self.sizes.ledger.complete = False

    def count_flops(self, *factors: Dim) -> None:
        """Add the product of `factors`, none of them negative, to the node's FLOPs."""
        self.flop_terms = (*(self.flop_terms or ()), tuple(map(self.sizes.simplify, factors)))

    def error(self, detail: str) -> InvalidInput:
        """The exception for a node that is malformed."""
        return invalid_model(f"{self.label}: {detail}")

    def impossible(self, detail: str) -> Impossible:
        """The exception for a node that is well formed, but cannot take these operands at any size."""
        conflict = Impossible(Reason("false", self.label))
        conflict.detail = detail
        return conflict
