"""Element types, under NumPy's names."""

from __future__ import annotations

from dimsolve.tensors import dtypes

BITS: dict[str | None, int] = {name: bits for name, bits in dtypes.BITS.items() if bits is not None}
INTEGER_RANGES: dict[str | None, tuple[int, int]] = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}
# The float types whose values are tracked, with the largest integer below which they hold every integer.
EXACT_UP_TO: dict[str | None, int] = {"float32": 2**24, "float64": 2**53}
