"""Boxes that make a claim hold: a range and a residue class for each of some symbols.

One model of the claim is a box that suffices. It is then widened for as long as no counterexample gets in.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from dimsolve.analyses.values import least
from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.inquiry import Exhausted, Search, failure, holding
from dimsolve.errors import Conflict
from dimsolve.expr.syntax import DIVISIONS, Node, all_of, call, negation, symbol, walk
from dimsolve.expr.syntax.evaluate import Undefined, evaluate

_MOST_SYMBOLS = 12
_MODELS_WIDENED = 4
_SEEDS = 6
_NEARBY_FACTS = 16
_LARGEST_MODULUS = 2**40
_TYPICAL_SPAN = 4096  # boxes that do not contain each other are ranked by how much of this they admit


@dataclass(frozen=True)
class _Side:
    """The values that a box allows one symbol."""

    low: int | None = None
    high: int | None = None
    modulus: int = 1
    remainder: int = 0
    hole: int | None = None

    def claims(self, name: str) -> list[Node]:
        size = symbol(name)
        if self.low is not None and self.low == self.high:
            return [call("==", size, self.low)]
        limits = [(">=", self.low), ("<=", self.high), ("!=", self.hole)]
        aligned = [call("==", call("%", size, self.modulus), self.remainder % self.modulus)] if self.modulus > 1 else []
        return aligned + [call(comparison, size, limit) for comparison, limit in limits if limit is not None]


_Box: TypeAlias = Mapping[str, _Side]


def box_facts(box: _Box) -> list[Node]:
    return [claim for name, side in box.items() for claim in side.claims(name)]


class BoxFinder:
    def __init__(self, search: Search, claim: Node) -> None:
        self.search = search
        self.claim = claim
        self.failure = failure(claim)
        self.ranges = {name: search.bounds(symbol(name)) for name in claim.names}
        self.names = [name for name, known in self.ranges.items() if known.min is None or known.min != known.max]

    def ranked(self) -> list[_Box]:
        boxes: list[_Box] = []
        with contextlib.suppress(Exhausted):
            with contextlib.suppress(OutOfEffort, Conflict):
                boxes.extend(self._tidied(box) for box in self._of_one_symbol() if self._useful(box))
            for _ in range(_MODELS_WIDENED if len(self.names) <= _MOST_SYMBOLS else 0):
                with contextlib.suppress(OutOfEffort, Conflict):
                    model = self._typical_model([negation(all_of(box_facts(box))) for box in boxes])
                    if model is None:
                        break
                    boxes.append(self._tidied(self._widened(model)))
        return sorted(_varied(boxes), key=self._rank)

    def _of_one_symbol(self) -> Iterator[_Box]:
        """Boxes beside all the counterexamples, around the claim's own constants, and of multiples."""
        names = self.names[:_MOST_SYMBOLS]
        with self.search.solver.supposing([(self.failure, None)], self.search.effort):
            failing = {name: self.search.bounds(symbol(name)) for name in names}
        for name, bounds in failing.items():
            if bounds.min is not None:
                yield {name: _Side(high=bounds.min - 1)}
            if bounds.max is not None:
                yield {name: _Side(low=bounds.max + 1)}
            if bounds.min is not None and bounds.min == bounds.max:
                yield {name: _Side(hole=bounds.min)}
        literals = (node.value for node in walk(self.claim) if node.op == "int")
        for name, seed in itertools.product(names, list(dict.fromkeys([1, 0, *literals]))[:_SEEDS]):
            if self._useful(point := {name: _Side(seed, seed)}):
                yield self._stretched(point, name, seed)
        model = self._typical_model([])
        period = self._period(model) if model else 1
        for name in names if period > 1 else ():
            multiple = {name: _Side(modulus=period)}
            if self._useful(multiple):
                yield self._coarsened(multiple, name)

    def _typical_model(self, outside: list[Node]) -> dict[str, int] | None:
        """A model of the claim, with sizes large enough to be of use if there is such a one."""
        for floor in (64, 8, 2, 1):
            with contextlib.suppress(OutOfEffort):
                roomy = [call(">=", symbol(name), floor) for name in self.names]
                if model := self.search.model(holding(self.claim), *outside, *roomy):
                    return model
        return self.search.model(holding(self.claim), *outside)

    def _period(self, model: Mapping[str, int]) -> int:
        """Nearby facts count too: after `out == h // 8`, a claim about `out` may need `h % 8 == 0`."""
        period = _period(self.claim, model)
        for entry in itertools.islice(self.search.solver.store.ledger.connected(self.names), _NEARBY_FACTS):
            longer = period * _period(entry.claim, model)
            period = longer if longer <= _LARGEST_MODULUS else period
        return period

    def _suffices(self, box: _Box) -> bool:
        return self.search.possible(self.failure, *box_facts(box)) is False

    def _useful(self, box: _Box) -> bool:
        return bool(self.search.possible(*box_facts(box))) and self._suffices(box)

    def _widened(self, model: Mapping[str, int]) -> _Box:
        period = self._period(model)
        box: _Box = {name: _Side(model[name], model[name], period, model[name]) for name in self.names}
        for name in self.names:
            without = {other: side for other, side in box.items() if other != name}
            box = without if self._suffices(without) else box
        for name in list(box):
            box = self._coarsened(self._stretched(box, name, model[name]), name)
        return box

    def _stretched(self, box: _Box, name: str, value: int) -> _Box:
        """Move the limits of one symbol out to the nearest counterexamples."""
        unlimited = replace(box[name], low=None, high=None)
        rest = box_facts({**box, name: unlimited})
        above = least(self.search, symbol(name), value, self.failure, *rest)
        below = least(self.search, call("neg", symbol(name)), -value, self.failure, *rest)
        low, high = None if below is None else 1 - below, None if above is None else above - 1
        return {**box, name: replace(unlimited, low=low, high=high)}

    def _coarsened(self, box: _Box, name: str) -> _Box:
        """Divide the modulus of one symbol by each prime that it can spare."""
        for prime in _prime_factors(box[name].modulus):
            coarser = {**box, name: replace(box[name], modulus=box[name].modulus // prime)}
            box = coarser if self._suffices(coarser) else box
        return box

    def _tidied(self, box: _Box) -> _Box:
        """The same models, with limits that are attained: `n <= 512` for a multiple of 8, not `n <= 519`."""
        for name, side in list(box.items()):
            with self.search.solver.supposing([(all_of(box_facts(box)), None)], self.search.effort):
                attained = self.search.bounds(symbol(name))
            pinned = attained.min is not None and attained.min == attained.max
            limited = side.low is not None or side.high is not None
            low = attained.min if attained.exact and (side.low is not None or (pinned and limited)) else side.low
            high = attained.max if attained.exact and (side.high is not None or (pinned and limited)) else side.high
            tidy = {**box, name: replace(side, low=low, high=high)}
            box = tidy if self._suffices(tidy) else box
        return box

    def _rank(self, box: _Box) -> tuple[bool, int, float]:
        empty = any(side.high == 0 and side.low == 0 for side in box.values())
        return empty, len(box), -math.prod(self._share(name, side) for name, side in box.items())

    def _share(self, name: str, side: _Side) -> float:
        known = self.ranges[name]
        start = known.min if known.min is not None else min(0, known.max or 0) - _TYPICAL_SPAN // 2
        stop = known.max if known.max is not None else start + _TYPICAL_SPAN
        low, high = start if side.low is None else side.low, stop if side.high is None else side.high
        admitted = 1 if low == high else max(2, (min(high, stop) - max(low, start) + 1) // side.modulus)
        return (admitted - (side.hole is not None)) / (stop - start + 1)


def _varied(boxes: list[_Box]) -> list[_Box]:
    """Of boxes over several symbols that differ only in their numbers, the first."""
    kinds: dict[object, _Box] = {}
    for index, box in enumerate(boxes):
        kind = tuple((name, side.low is None, side.high is None, side.modulus == 1) for name, side in box.items())
        if not _is_one_point(box):
            kinds.setdefault(kind if len(box) > 1 else index, box)
    return list(kinds.values())


def _is_one_point(box: _Box) -> bool:
    """`a == 2 and b == 2` is an example of `a == b`, not advice."""
    return len(box) > 1 and all(side.low is not None and side.low == side.high for side in box.values())


def _period(claim: Node, model: Mapping[str, int]) -> int:
    """A step by which a symbol can move without changing any remainder in `claim`, with divisors as in `model`."""
    periods: dict[Node, int] = {}

    def period(node: Node) -> int:
        if node not in periods:
            inner = math.lcm(*[period(arg) for arg in node.args])
            divisor = 1
            if node.op in DIVISIONS and node.args[0].names:
                with contextlib.suppress(Undefined, KeyError):
                    divisor = abs(evaluate(node.args[1], model)) or 1
            periods[node] = inner * divisor if inner * divisor <= _LARGEST_MODULUS else 1
        return periods[node]

    return period(claim)


def _prime_factors(number: int) -> Iterator[int]:
    """With repeats. What is left after the small primes counts as one."""
    for prime in range(2, min(number, 1000) + 1):
        while number % prime == 0:
            number //= prime
            yield prime
    if number > 1:
        yield number
