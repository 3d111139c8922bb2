"""Amounts of bytes or FLOPs: sums of products of dims, with positive coefficients.

A dim is never negative in a valid run, so an amount is non-negative by construction.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from dimsolve.graph.core.dims import Dim, Formula, Shape, ceildiv, product
from dimsolve.graph.core.dtypes import BITS
from dimsolve.graph.core.values import Maybe, Tensor, Value
from dimsolve.graph.shapes.products import factored
from dimsolve.graph.shapes.sizes import Sizes

Term: TypeAlias = tuple[str, ...]  # the factors of a product, sorted
Amount: TypeAlias = Mapping[Term, int]

ZERO: Amount = {}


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
    """Builds and prints the amounts of one model."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        self._products: dict[Shape, Amount] = {}
        self._factors: dict[Dim, Amount] = {}
        self._bytes: dict[tuple[Shape, str | None], Amount] = {}
        self._term_texts: dict[Term, str] = {}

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

    def opaque(self, dim: Dim) -> Amount:
        """A non-negative formula as a single factor, for one too involved to be worth simplifying."""
        return self.product((dim,)) if isinstance(dim, int) else {(dim.operand,): 1}

    def _packed(self, shape: Shape, bits: int) -> Amount:
        return self.product((bits // 8, *shape) if bits % 8 == 0 else (ceildiv(product(shape) * bits, 8),))

    def _of_dim(self, dim: Dim) -> Amount:
        if dim not in self._factors:
            resolved = self.sizes.resolve(dim)
            constant, factors = (
                (resolved, []) if isinstance(resolved, int) else factored(self.sizes.tree(resolved.text))
            )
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


def _reading_order(term: Term) -> tuple[int, Term]:
    return -len(term), term
