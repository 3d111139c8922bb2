"""Costs at given sizes, the largest size within a budget, and the ways to shard a dim."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dimsolve.context import Context
from dimsolve.errors import Conflict, InvalidInput
from dimsolve.expr.syntax.evaluate import evaluate
from dimsolve.expr.syntax.printer import show_name
from dimsolve.graph.core.errors import Impossible
from dimsolve.graph.core.values import Tensor, Value
from dimsolve.graph.costs.amounts import Amounts
from dimsolve.graph.costs.totals import Cost
from dimsolve.graph.shapes.sizes import Sizes
from dimsolve.results import Reason, Result

_LARGEST = 2**63 - 1  # no ONNX dim is greater
_LARGEST_SHARDED = 2**40  # finding the divisors takes its square root in steps
_RESTARTS = 64


@dataclass(frozen=True)
class CostAt(Result):
    """The totals at given sizes: integers, or formulas in those left open. Dims set by data are at their worst."""

    sizes: Mapping[str, int]
    flops: int | str | None
    bytes: int | str | None
    weight_bytes: int | str | None
    peak_bytes: int | str | None


@dataclass(frozen=True)
class Fit(Result):
    """The largest valid `value` of `symbol` whose weights and peak activations, `bytes`, are within `budget`.

    `value` is None if none fits. `next_value` is the next valid size, which does not fit, or None if there is
    none. `proved` says that no size beyond that fits either.
    """

    symbol: str
    budget: int
    value: int | None
    bytes: int | None
    next_value: int | None
    next_bytes: int | None
    proved: bool


@dataclass(frozen=True)
class Degree(Result):
    degree: int
    bytes: int | str | None


@dataclass(frozen=True)
class Sharding(Result):
    """The numbers of shards that divide a dim at every valid size, and the bytes of one shard."""

    tensor: str
    axis: int
    dim: int | str
    degrees: tuple[Degree, ...]


class Point:
    """A model's context with some of its input sizes fixed."""

    def __init__(self, sizes: Sizes, fixed: Mapping[str, int]) -> None:
        self.context: Context = sizes.context.fork()
        self.fixed = dict(fixed)
        self.inputs = sizes.input_names
        self._made_up = sizes.made_up
        for name, size in fixed.items():
            self.check_name(name)
            fact = f"{show_name(name)} == {size}"
            try:
                self.context.assume(fact, label="at")
            except Conflict as conflict:
                raise Impossible(Reason(fact, "at"), conflict.conflict, conflict.irreducible) from None

    def check_name(self, name: str) -> None:
        if name not in self.inputs:
            raise InvalidInput(f"'{name}' is not an input dim; the model has {', '.join(self.inputs) or 'none'}")

    def names(self, formula: str) -> tuple[str, ...]:
        return self.context._solver.parser.expression(formula).names

    def value(self, formula: str | None, given: list[str] | None = None) -> int | str | None:
        if formula is None:
            return None
        tree = self.context._solver.parser.expression(formula)
        if all(name in self.fixed for name in tree.names):
            return int(evaluate(tree, self.fixed))
        resolved = self.context.resolve(formula, given=given)
        if resolved.value is not None:
            return resolved.value
        if all(name in self._made_up for name in self.names(resolved.expr)):
            return self.context.bounds(resolved.expr, given=given).max
        return resolved.expr

    def cost(self, cost: Cost) -> CostAt:
        return CostAt(self.fixed, *map(self.value, (cost.flops, cost.bytes, cost.weight_bytes, cost.peak_bytes)))


class Search:
    """Bisects over the valid sizes of one symbol, then asks the solver whether a larger one could still fit."""

    def __init__(self, point: Point, cost: Cost, name: str, budget: int) -> None:
        point.check_name(name)
        if name in point.fixed:
            raise InvalidInput(f"'{name}' cannot be both fixed and maximized")
        if cost.peak_bytes is None or cost.weight_bytes is None:
            raise InvalidInput("the model's memory is unknown, since some tensor's size is, so nothing can be fitted")
        self._point, self._context, self._budget = point, point.context, budget
        self._name, self._symbol = name, show_name(name)
        self._need = f"{cost.weight_bytes} + {cost.peak_bytes}"

    def run(self) -> Fit:
        best = self._valid_from(0)
        if best is None:
            raise InvalidInput(f"no valid size of '{self._name}' was found")
        if not self._fits(best):
            larger, proved = self._larger_that_fits(best)
            if larger is None:
                return Fit(self._name, self._budget, None, None, best, self._bytes(best), proved)
            best = larger
        for _ in range(_RESTARTS):
            found = self._climb(best)
            larger, proved = self._larger_that_fits(found)
            if larger is None:
                break
            best = larger
        following = self._valid_from(found + 1)
        beyond = None if following is None else self._bytes(following)
        return Fit(self._name, self._budget, found, self._bytes(found), following, beyond, proved)

    def _climb(self, fitting: int) -> int:
        """A valid size that fits, whose next valid size does not."""
        low, step = fitting, 1
        while (probe := self._valid_from(low + step)) is not None and self._fits(probe):
            low, step = probe, step * 2
        high = low + step  # the first valid size from here on does not fit, or there is none
        while high - low > 1:
            middle = (low + high) // 2
            probe = self._valid_from(middle)
            if probe is not None and probe < high and self._fits(probe):
                low = probe
            else:
                high = middle
        return low

    def _larger_that_fits(self, size: int) -> tuple[int | None, bool]:
        """Memory need not grow with a size, so bisection alone could stop early."""
        claim = f"{size} < {self._symbol} <= {_LARGEST} and {self._need} <= {self._budget}"
        answer = self._context.check(claim, explain=True)
        larger = (answer.example or {}).get(self._name)
        return (larger, False) if larger is not None and self._fits(larger) else (None, answer.verdict == "never")

    def _valid_from(self, size: int) -> int | None:
        while size <= _LARGEST:
            if self._context.check(f"{self._symbol} == {size}").verdict in ("always", "sometimes"):
                return size
            if self._context.check(f"{self._symbol} > {size}").verdict == "never":
                return None
            size = max(size + 1, self._context.bounds(self._symbol, given=[f"{self._symbol} > {size}"]).min or 0)
        return None

    def _bytes(self, size: int) -> int:
        need = self._point.value(self._need, [f"{self._symbol} == {size}"])
        if need is None:
            raise InvalidInput("the model's memory depends on its data without a bound, so nothing can be fitted")
        if isinstance(need, str):
            missing = ", ".join(name for name in self._point.names(need) if name in self._point.inputs)
            raise InvalidInput(f"memory also depends on {missing}: give the other sizes with 'at'")
        return need

    def _fits(self, size: int) -> bool:
        return self._bytes(size) <= self._budget


def sharding(amounts: Amounts, point: Point, name: str, value: Value | None, axis: int) -> Sharding:
    if not isinstance(value, Tensor) or value.shape is None:
        raise InvalidInput(f"the model has no tensor '{name}'" if value is None else f"'{name}' has no known shape")
    if not -len(value.shape) <= axis < len(value.shape):
        raise InvalidInput(f"axis {axis} is out of range for '{name}', which has rank {len(value.shape)}")
    axis %= len(value.shape)
    dim = amounts.sizes.resolve(value.shape[axis])
    stride = point.context.stride(str(dim))
    degrees = []
    for degree in _divisors(math.gcd(stride.modulus, stride.remainder) or 1):
        shard = Tensor((*value.shape[:axis], dim // degree, *value.shape[axis + 1 :]), value.dtype)
        size = amounts.bytes_of(shard)
        degrees.append(Degree(degree, point.value(None if size is None else amounts.text(size))))
    return Sharding(name, axis, dim if isinstance(dim, int) else dim.text, tuple(degrees))


def _divisors(number: int) -> list[int]:
    if number > _LARGEST_SHARDED:
        raise InvalidInput(f"a dim of {number} is too large to list its divisors")
    small = [divisor for divisor in range(1, math.isqrt(number) + 1) if number % divisor == 0]
    return sorted({*small, *(number // divisor for divisor in small)})
