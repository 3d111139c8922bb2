"""Polynomials made only of sums and divisions by constants repeat: each period adds the same amount."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.atoms import FLOOR, SYMBOL, AtomTable
from dimsolve.expr.normal.division import floor_divide
from dimsolve.expr.normal.poly import Poly


def period(terms: AtomTable, poly: Poly, through_choices: bool = False) -> int | None:
    """A step of any one symbol that always changes `poly` by the same amount, or None if it is not of that kind.

    With `through_choices`, `max` and the like are allowed, and the step is only a good guess.
    """
    if not P.is_linear(poly):
        return None
    step = 1
    for atom in map(terms.atoms.__getitem__, P.atoms_of(poly)):
        if atom.kind is SYMBOL:
            continue
        if atom.partial or not (atom.kind is FLOOR or through_choices):
            return None
        steps = [period(terms, arg, through_choices) or 0 for arg in atom.inside]
        step = math.lcm(step, math.lcm(*steps) * (P.value_of(atom.args[1]) or 1 if atom.kind is FLOOR else 1))
    return step or None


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
