"""Amounts of bytes or FLOPs: sums of products of dims, with positive coefficients.

A dim is never negative in a valid run, so an amount is non-negative by construction, and one amount covers
another if it does so term by term. Only what that leaves open is put to the solver.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from dimsolve.expr.evaluate import Undefined, evaluate, holds
from dimsolve.expr.printer import show
from dimsolve.expr.syntax import Node
from dimsolve.graph.dims import Dim, Formula, Shape, ceildiv, product
from dimsolve.graph.dtypes import BITS
from dimsolve.graph.sizes import Sizes
from dimsolve.graph.values import Maybe, Tensor, Value

Term: TypeAlias = tuple[str, ...]  # the factors of a product, sorted
Amount: TypeAlias = Mapping[Term, int]

ZERO: Amount = {}
_LARGE = 4096  # a sample size at which the highest power of a dim is what counts


def added(amounts: Iterable[Amount | None]) -> Amount | None:
    """The sum, or None if any part is unknown."""
    result: dict[Term, int] = {}
    for amount in amounts:
        if amount is None:
            return None
        for term, coefficient in amount.items():
            result[term] = result.get(term, 0) + coefficient
    return result


def multiplied(left: Amount, right: Amount) -> Amount:
    products = ({tuple(sorted(a + b)): x * y} for a, x in left.items() for b, y in right.items())
    return added(products) or ZERO


class Amounts:
    """Builds, prints and compares the amounts of one model."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._parse = sizes.context._solver.parser.expression
        self._products: dict[Shape, Amount] = {}
        self._factors: dict[Dim, Amount] = {}
        self._bytes: dict[tuple[Shape, str | None], Amount] = {}
        self._term_texts: dict[Term, str] = {}
        self._term_samples: dict[Term, list[int]] = {}
        self._points: list[dict[str, int]] | None = None

    def product(self, dims: Shape) -> Amount:
        amount = self._products.get(dims)
        if amount is None:
            amount = {(): 1}
            for dim in dims:
                amount = multiplied(amount, self._of_dim(dim))
            self._products[dims] = amount
        return amount

    def bytes_of(self, value: Value | None) -> Amount | None:
        """None if the shape or the size of an element is unknown."""
        if isinstance(value, Tensor):
            if value.shape is None or value.dtype not in BITS:
                return None
            amount = self._bytes.get(key := (value.shape, value.dtype))
            if amount is None:
                amount = self._bytes[key] = self._packed(value.shape, BITS[value.dtype])
            return amount
        if value is None or isinstance(value, Maybe):
            return ZERO if value is None or value.present is False else self.bytes_of(value.content)
        if value.items is not None:
            return added(map(self.bytes_of, value.items))
        dims = tuple(dim for dim in value.element or () if dim is not None)
        one = self.bytes_of(Tensor(dims, value.dtype)) if dims == value.element else None
        return None if one is None else multiplied(one, self.product((value.length,)))

    def text(self, amount: Amount) -> str:
        terms = [self._scaled(term, amount[term]) for term in sorted(amount, key=_reading_order)]
        return " + ".join(terms) or "0"

    def dim(self, amount: Amount) -> Dim:
        return amount.get((), 0) if set(amount) <= {()} else Formula(self.text(amount))

    def samples(self, amount: Amount) -> list[int]:
        """The amount at a few valid sizes, the largest last. These choose which proofs to try, and prove nothing."""
        totals = [0] * len(self._sample_points())
        for term, coefficient in amount.items():
            totals = [total + coefficient * value for total, value in zip(totals, self._sampled(term), strict=True)]
        return totals

    def covers(self, large: Amount, small: Amount, effort: float = 0) -> bool:
        """Whether `large >= small` is proved for all valid sizes."""
        short = {term: gap for term, size in small.items() if (gap := size - large.get(term, 0)) > 0}
        if not short:
            return True
        spare = {term: gap for term, size in large.items() if (gap := size - small.get(term, 0)) > 0}
        if any(a < b for a, b in zip(self.samples(spare), self.samples(short), strict=True)):
            return False
        return bool(self.sizes.context.check(f"{self.text(spare)} >= {self.text(short)}", effort=effort))

    def _packed(self, shape: Shape, bits: int) -> Amount:
        return self.product((bits // 8, *shape) if bits % 8 == 0 else (ceildiv(product(shape) * bits, 8),))

    def _of_dim(self, dim: Dim) -> Amount:
        if dim not in self._factors:
            resolved = self.sizes.resolve(dim)
            constant, factors = (resolved, []) if isinstance(resolved, int) else _factored(self._parse(resolved.text))
            self._factors[dim] = {tuple(sorted(factors)): constant} if constant else ZERO
        return self._factors[dim]

    def _scaled(self, term: Term, coefficient: int) -> str:
        if not term:
            return str(coefficient)
        text = self._term_texts.get(term)
        if text is None:
            powers = {factor: term.count(factor) for factor in term}
            text = self._term_texts[term] = "*".join(f if n == 1 else f"{f}**{n}" for f, n in powers.items())
        return text if coefficient == 1 else f"{coefficient}*{text}"

    def _sampled(self, term: Term) -> list[int]:
        if term not in self._term_samples:
            if len(term) == 1:
                self._term_samples[term] = [_value(self._parse(term[0]), point) for point in self._sample_points()]
            else:
                columns = [self._sampled((factor,)) for factor in term] or [[1] * len(self._sample_points())]
                self._term_samples[term] = list(map(math.prod, zip(*columns, strict=True)))
        return self._term_samples[term]

    def _sample_points(self) -> list[dict[str, int]]:
        """Corners of the valid sizes: all symbols small, each large or small in turn, and all large."""
        if self._points is None:
            context, names = self.sizes.context, sorted(self.sizes.taken_names)
            ranges = {name: context.bounds(self.sizes.symbol(name).text, effort=0) for name in names}
            low = {name: found.min or 0 for name, found in ranges.items()}
            high = {name: _LARGE + low[name] if found.max is None else found.max for name, found in ranges.items()}
            some = {name: min(max(low[name], 1), high[name]) for name in names}
            corners = [low, some]
            for name in names[:8]:
                corners += [some | {name: high[name]}, high | {name: some[name]}, high | {name: low[name]}]
            facts = [entry.claim for entry in context._solver.store.entries]
            self._points = [point for point in (*corners, high) if all(holds(fact, point) for fact in facts)]
        return self._points


def _reading_order(term: Term) -> tuple[int, Term]:
    return -len(term), term


def _value(tree: Node, point: Mapping[str, int]) -> int:
    try:
        return int(evaluate(tree, point))
    except Undefined:
        return 0


def _factored(tree: Node) -> tuple[int, list[str]]:
    """A dim as a positive constant and factors, each printed so that it can stand in a product."""
    if tree.op == "int" and tree.value > 0:
        return tree.value, []
    if tree.op == "*":
        parts = [_factored(arg) for arg in tree.args]
        return math.prod(constant for constant, _ in parts), [factor for _, factors in parts for factor in factors]
    if tree.op == "**":
        constant, factors = _factored(tree.args[0])
        return constant**tree.value, factors * tree.value
    return 1, [f"({show(tree)})" if tree.op in ("+", "neg", "//", "%", "int") else show(tree)]
