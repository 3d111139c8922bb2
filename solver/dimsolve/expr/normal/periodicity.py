"""Polynomials made only of sums and divisions by constants repeat: each period adds the same amount."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import FLOOR, MOD, Atom, AtomTable
from dimsolve.expr.normal.division import floor_divide
from dimsolve.expr.normal.poly import Poly


class _Cycle(NamedTuple):
    """Moving a symbol by `step` always adds its coefficient in `rises`."""

    step: int
    rises: Poly


def period(terms: AtomTable, poly: Poly, through_choices: bool = False) -> int | None:
    """A step of any one symbol that always changes `poly` by the same amount, or None if it is not of that kind.

    With `through_choices`, `max` and the like are allowed, and the step is only a good guess.
    """
    cycles = {symbol: _Cycle(1, P.of_atom(symbol)) for symbol in terms.symbols_of(poly)}
    atoms = terms.compounds_in([poly])
    if not all(map(P.is_linear, [poly, *[inner for atom in atoms for inner in atom.inside]])):
        return None
    for atom in atoms:
        if atom.partial or not (atom.kind in (FLOOR, MOD) or through_choices):
            return None
        cycles[atom.id] = _of_atom(atom, [_of_sum(inner, cycles) for inner in atom.inside])
    return _of_sum(poly, cycles).step


def _of_sum(poly: Poly, cycles: dict[int, _Cycle]) -> _Cycle:
    parts = [(cycles[monomial[0]], c) for monomial, c in poly.items() if monomial]
    total = _Cycle(math.lcm(*[cycle.step for cycle, _ in parts]), {})
    for cycle, coefficient in parts:
        P.accumulate(total.rises, cycle.rises, coefficient * total.step // cycle.step)
    return total


def _of_atom(atom: Atom, operands: list[_Cycle]) -> _Cycle:
    """A division repeats once its numerator has risen by a multiple of the divisor."""
    if atom.kind not in (FLOOR, MOD):
        return _Cycle(math.lcm(*[cycle.step for cycle in operands]), {(symbol,): 1 for symbol in atom.symbols})
    (step, rises), divisor = operands[0], atom.args[1][()]
    repeats = abs(divisor) // math.gcd(divisor, *rises.values())
    return _Cycle(step * repeats, P.shrink(P.scale(rises, repeats), divisor) if atom.kind is FLOOR else {})


def staircases(terms: AtomTable, symbol: int, step: int, start: int, value: Callable[[int], int]) -> Iterator[Poly]:
    """Polynomials with one division that agree with `value` over one period from `start`."""
    values = {at: value(at) for at in range(start, start + step + 1)}
    rise = values[start + step] - values[start]
    slope, run = rise // math.gcd(rise, step), step // math.gcd(rise, step)
    shift = max(run * height - slope * at for at, height in values.items())
    if all((slope * at + shift) // run == height for at, height in values.items()):
        yield floor_divide(terms, P.offset(P.scale(P.of_atom(symbol), slope), shift), run)
        return
    edges = [at for at in range(start + 1, start + step + 1) if values[at] != values[at - 1]]
    tread, riser = step // len(edges), values[edges[0]] - values[start]
    if all(riser * ((at - edges[0]) // tread) + values[edges[0]] == height for at, height in values.items()):
        stairs = floor_divide(terms, P.offset(P.of_atom(symbol), -edges[0]), tread)
        yield P.offset(P.scale(stairs, riser), values[edges[0]])
