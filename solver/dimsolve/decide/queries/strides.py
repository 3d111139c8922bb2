"""The alignment of a polynomial: models suggest a modulus, and a proof confirms it."""

from __future__ import annotations

import math

from dimsolve.decide.budget import OutOfEffort
from dimsolve.decide.engine import Engine
from dimsolve.expr.normal import poly as P
from dimsolve.expr.normal.formula import NE
from dimsolve.expr.normal.poly import Poly


def evident_stride(poly: Poly) -> tuple[int, int]:
    modulus, constant = P.content(P.variable_part(poly)), poly.get((), 0)
    return modulus, constant % modulus if modulus else constant


def stride(engine: Engine, poly: Poly) -> tuple[int, int]:
    """The true modulus divides every difference of two values, so their gcd falls until it can be proved."""
    evident = evident_stride(poly)
    value = engine.store.sample().value(poly)
    modulus = 0
    while modulus != evident[0]:
        shifted = P.offset(poly, -value)
        residue = P.add(shifted, engine.quotients.floor(shifted, P.constant(modulus), defined=True), -modulus)
        try:
            model = engine.find(engine.comparisons.compare(NE, residue)).model
        except OutOfEffort:
            return evident
        if model is None:
            return modulus, value % modulus if modulus else value
        modulus = math.gcd(modulus, engine.store.point(model).value(shifted))
    return evident
