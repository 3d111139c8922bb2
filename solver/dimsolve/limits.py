"""The sizes past which input is refused."""

import math
from dataclasses import dataclass, fields


@dataclass(frozen=True, slots=True)
class Limits:
    """What one context accepts. The defaults are the documented limits."""

    facts: int = 1_000_000
    expression_bytes: int = 256 * 1024
    nesting: int = 200
    literal_digits: int = 100
    constant_digits: int = 1_000
    exponent: int = 64

    def __post_init__(self) -> None:
        """The compiled core takes plain integers only. Infinity is the most that can be had."""
        for field in fields(self):
            value = getattr(self, field.name)
            plain = getattr(REPLAY_LIMITS, field.name) if value == math.inf else int(value)
            object.__setattr__(self, field.name, plain)


DEFAULT_LIMITS = Limits()

# What was accepted once is read again whatever the limits are now. Python itself prints at most 4,300 digits.
REPLAY_LIMITS = Limits(2**62, 2**40, nesting=1_000, literal_digits=4_000, constant_digits=4_000, exponent=4_096)
