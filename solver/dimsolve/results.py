"""What the ops on dims return: frozen objects with the field names of the wire format."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

VerdictName = Literal["always", "never", "sometimes", "unknown"]
UnknownReason = Literal["effort", "deadline", "undefined", "inconsistent"]


def sent_always(default: Any) -> Any:
    """A field that is on the wire even when it has its default value."""
    return field(default=default, metadata={"sent_always": True})


@dataclass(frozen=True)
class Result:
    """The base of all results."""

    def to_dict(self) -> dict[str, Any]:
        """The result as the service sends it. Fields left at their default are omitted."""
        kind: type = type(self)
        values = ((name, getattr(self, name), default) for name, default in _omitted_defaults(kind))
        return {name: _plain(value) for name, value, default in values if default is MISSING or value != default}


@functools.cache
def _omitted_defaults(result: type) -> list[tuple[str, Any]]:
    return [(f.name, MISSING if f.metadata.get("sent_always") else f.default) for f in fields(result)]


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


@dataclass(frozen=True)
class Reason(Result):
    """A fact or declared range that an answer rests on."""

    fact: str
    label: str | None

    def __str__(self) -> str:
        return f"'{self.fact}'" if self.label is None else f"'{self.fact}' ({self.label})"


@dataclass(frozen=True)
class Substitution(Result):
    """A symbol that a fact eliminated, and what replaces it."""

    symbol: str
    expr: str


@dataclass(frozen=True)
class Accepted(Result):
    """A fact that the context now holds."""

    ok: bool = sent_always(True)
    implied: bool = sent_always(False)
    substitutions: tuple[Substitution, ...] = sent_always(())
    verified: bool = True


@dataclass(frozen=True)
class Done(Result):
    """A scope op that was applied."""

    ok: bool = sent_always(True)


@dataclass(frozen=True)
class Verdict(Result):
    """Whether a claim holds. True as a `bool` only for an unconditional `always`."""

    verdict: VerdictName
    reason: UnknownReason | None = None
    requires: tuple[str, ...] = ()
    because: tuple[Reason, ...] | None = None
    irreducible: bool = True
    example: Mapping[str, int] | None = None
    counterexample: Mapping[str, int] | None = None
    verified: bool = True

    def __bool__(self) -> bool:
        return self.verdict == "always" and not self.requires


@dataclass(frozen=True)
class Resolved(Result):
    """A short form of an expression, and its value when it has only one."""

    expr: str
    value: int | None = None
    requires: tuple[str, ...] = ()
    verified: bool = True

    @property
    def sympy(self) -> Any:
        """The form as a SymPy expression."""
        from dimsolve.expr.syntax.sympy_bridge import to_sympy  # SymPy takes longer to load than most compiles

        return to_sympy(self.expr)


@dataclass(frozen=True)
class Bounds(Result):
    """Limits on an expression; None is no limit. `exact`: both ends are attained or proved unbounded."""

    min: int | None
    max: int | None
    exact: bool
    requires: tuple[str, ...] = ()
    verified: bool = True


@dataclass(frozen=True)
class InputRange(Result):
    """The constant limits that were stated for an expression or its class."""

    min: int | None
    max: int | None
    bounded: bool


@dataclass(frozen=True)
class Stride(Result):
    """`expr % modulus == remainder` in every model. Modulus 0 says that the expression is `remainder`."""

    modulus: int
    remainder: int
    requires: tuple[str, ...] = ()
    verified: bool = True


@dataclass(frozen=True)
class StatedRange(Result):
    """One entry of the range store."""

    expr: str
    min: int | None
    max: int | None


@dataclass(frozen=True)
class Stores(Result):
    """What a context knows about its dims, store by store."""

    symbols: tuple[str, ...]
    facts: tuple[Reason, ...]
    equal: tuple[tuple[str, ...], ...]
    gt_one: tuple[str, ...]
    broadcastable: tuple[tuple[str, str], ...]
    ranges: tuple[StatedRange, ...]
