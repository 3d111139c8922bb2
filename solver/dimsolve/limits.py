"""The sizes past which input is refused."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """What one context accepts. The defaults are the documented limits."""

    facts: int = 1_000_000
    expression_bytes: int = 256 * 1024
    nesting: int = 200
    literal_digits: int = 100
    constant_digits: int = 1_000
    exponent: int = 64


DEFAULT_LIMITS = Limits()
