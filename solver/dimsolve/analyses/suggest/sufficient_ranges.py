"""Boxes that make a claim hold: a range and a residue class for each of some symbols.

One model of the claim is a box that suffices. It is then widened for as long as no counterexample gets in.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from dimsolve.analyses.values import least
from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.inquiry import Exhausted, Inquiry, failure
from dimsolve.errors import Conflict
from dimsolve.expr.syntax import (
    DIVISIONS,
    Node,
    Undefined,
    all_of,
    bottom_up,
    call,
    evaluate,
    holding,
    negation,
    symbol,
    walk,
    within,
)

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
        aligned = [call("==", call("%", size, self.modulus), self.remainder % self.modulus)] if self.modulus > 1 else []
        limits = [] if self.low is None and self.high is None else [within(size, self.low, self.high)]
        return aligned + limits + ([] if self.hole is None else [call("!=", size, self.hole)])


_Box: TypeAlias = Mapping[str, _Side]


def box_facts(box: _Box) -> list[Node]:
    return [claim for name, side in box.items() for claim in side.claims(name)]


class BoxFinder:
    """Boxes over `names` that leave no counterexample to `claim`, grown from models of `promising`.

    Any other symbol, such as a loop's, may have whatever value the facts allow.
    """

    def __init__(self, inquiry: Inquiry, claim: Node, promising: Node, names: Sequence[str]) -> None:
        self.inquiry = inquiry
        self.claim = claim
        self.promising = holding(promising)
        self.failure = failure(claim)
        self.seeds = list(dict.fromkeys([1, 0, *(node.value for node in walk(claim) if node.op == "int")]))
        self.ranges = {name: inquiry.bounds(symbol(name)) for name in names}
        self.names = [name for name, known in self.ranges.items() if known.min is None or known.min != known.max]

    def ranked(self) -> list[_Box]:
        boxes: list[_Box] = []
        with contextlib.suppress(Exhausted):
            with contextlib.suppress(OutOfEffort, Conflict):
                boxes.extend(self._tidied(box) for box in self._of_one_symbol() if self._useful(box))
            tried = list(boxes)
            for _ in range(_MODELS_WIDENED if 0 < len(self.names) <= _MOST_SYMBOLS else 0):
                with contextlib.suppress(OutOfEffort, Conflict):
                    model = self._typical_model([negation(all_of(box_facts(box))) for box in tried])
                    if model is None:
                        break
                    tried.append({name: _Side(model[name], model[name]) for name in self.names})
                    if self._suffices(tried[-1]):
                        tried[-1] = self._tidied(self._widened(model))
                        if not self._is_example(tried[-1]):
                            boxes.append(tried[-1])
        return sorted(_varied(boxes), key=self._rank)

    def _of_one_symbol(self) -> Iterator[_Box]:
        """Boxes beside all the counterexamples, around the claim's own constants, and of multiples."""
        names = self.names[:_MOST_SYMBOLS]
        with self.inquiry.solver.supposing([(self.failure, None)], self.inquiry.effort):
            failing = {name: self.inquiry.bounds(symbol(name)) for name in names}
        for name, bounds in failing.items():
            if bounds.min is not None:
                yield {name: _Side(high=bounds.min - 1)}
            if bounds.max is not None:
                yield {name: _Side(low=bounds.max + 1)}
            if bounds.min is not None and bounds.min == bounds.max:
                yield {name: _Side(hole=bounds.min)}
        for name, seed in itertools.product(names, self.seeds[:_SEEDS]):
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
                if model := self.inquiry.model(self.promising, *outside, *roomy):
                    return model
        named = [call("==", symbol(name), symbol(name)) for name in self.names]
        return self.inquiry.model(self.promising, *outside, *named)

    def _is_example(self, box: _Box) -> bool:
        """`t == 65 and n % 65 == 0` is an example of `n % t == 0`, not advice, as a larger t would do as well."""
        pinned = {name: side.low for name, side in box.items() if side.low is not None and side.low == side.high}
        if len(box) in (1, len(pinned)):
            return len(box) > 1
        arbitrary = [call(">", symbol(name), size) for name, size in pinned.items() if size not in self.seeds]
        return any(self.inquiry.possible(self.promising, larger) for larger in arbitrary)

    def _period(self, model: Mapping[str, int]) -> int:
        """Nearby facts count too: after `out == h // 8`, a claim about `out` may need `h % 8 == 0`."""
        period = _period(self.claim, model)
        for entry in itertools.islice(self.inquiry.solver.connected_entries(self.names), _NEARBY_FACTS):
            longer = period * _period(entry.claim, model)
            period = longer if longer <= _LARGEST_MODULUS else period
        return period

    def _suffices(self, box: _Box) -> bool:
        return self.inquiry.possible(self.failure, *box_facts(box)) is False

    def _useful(self, box: _Box) -> bool:
        return bool(self.inquiry.possible(*box_facts(box))) and self._suffices(box)

    def _widened(self, model: Mapping[str, int]) -> _Box:
        period = self._period(model)
        box: _Box = {name: _Side(model[name], model[name], period, model[name]) for name in self.names}
        for name in self.names:
            without = {other: side for other, side in box.items() if other != name}
            box = without if self._suffices(without) else box
        for name in list(box):
            options = [self._grown(box, name, model[name], period)]
            if options[0][name].low == model[name] == options[0][name].high:
                divisors = [node for node in walk(self.claim) if node.op in DIVISIONS][:_SEEDS]
                options += [self._grown(box, name, model[name], _period(node, model)) for node in divisors]
            box = max(options, key=lambda option: self._share(name, option[name]))
        return box

    def _grown(self, box: _Box, name: str, value: int, modulus: int) -> _Box:
        """From one value of a symbol to as many of its residue class as can be had, and then to a coarser class."""
        box = self._coarsened(self._stretched({**box, name: replace(box[name], modulus=modulus)}, name, value), name)
        return box if box[name].modulus == modulus else self._stretched(box, name, value)

    def _stretched(self, box: _Box, name: str, value: int) -> _Box:
        """Move the limits of one symbol out to the nearest counterexamples."""
        unlimited = replace(box[name], low=None, high=None)
        rest = box_facts({**box, name: unlimited})
        above = least(self.inquiry, symbol(name), value, self.failure, *rest)
        below = least(self.inquiry, call("neg", symbol(name)), -value, self.failure, *rest)
        step = unlimited.modulus  # a limit that the box attains leaves room to coarsen it
        low, high = None if below is None else step - below, None if above is None else above - step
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
            with self.inquiry.solver.supposing([(all_of(box_facts(box)), None)], self.inquiry.effort):
                attained = self.inquiry.bounds(symbol(name))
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
        kinds.setdefault(kind if len(box) > 1 else index, box)
    return list(kinds.values())


def _period(claim: Node, model: Mapping[str, int]) -> int:
    """A step by which a symbol can move without changing any remainder in `claim`, with divisors as in `model`."""
    periods: dict[Node, int] = {}
    for node in bottom_up(claim):
        period = math.lcm(*(periods[arg] for arg in node.args))
        if node.op in DIVISIONS and node.args[0].names:
            with contextlib.suppress(Undefined, KeyError):
                period *= abs(evaluate(node.args[1], model)) or 1
        periods[node] = period if period <= _LARGEST_MODULUS else 1
    return periods[claim]


def _prime_factors(number: int) -> Iterator[int]:
    """With repeats. What is left after the small primes counts as one."""
    for prime in range(2, min(number, 1000) + 1):
        while number % prime == 0:
            number //= prime
            yield prime
    if number > 1:
        yield number
