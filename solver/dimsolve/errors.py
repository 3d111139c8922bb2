"""The exceptions that callers see."""

from __future__ import annotations

from typing import Any

from dimsolve.results import Reason


class DimsolveError(Exception):
    """The base of every exception that dimsolve raises on purpose."""


class InvalidInput(DimsolveError, ValueError):
    """An op that cannot be read or applied. Nothing was changed.

    `code` is stable, for programs; `column` counts from 1 in the expression at fault.
    """

    def __init__(self, detail: str, code: str = "invalid_argument", column: int | None = None) -> None:
        super().__init__(detail, code, column)
        self.detail = detail
        self.code = code
        self.column = column

    def __str__(self) -> str:
        return self.detail if self.column is None else f"{self.detail} (column {self.column})"


class Conflict(DimsolveError):
    """A fact that earlier facts rule out. Nothing was changed."""

    def __init__(self, fact: str, conflict: tuple[Reason, ...], irreducible: bool = True) -> None:
        super().__init__(fact, conflict, irreducible)
        self.fact = fact
        self.conflict = conflict
        self.irreducible = irreducible

    def __str__(self) -> str:
        if not self.conflict:
            return f"'{self.fact}' cannot hold for any sizes."
        *others, last = [str(reason) for reason in self.conflict]
        listed = f"{', '.join(others)} and {last}" if others else last
        return f"'{self.fact}' contradicts {listed}."

    def to_dict(self) -> dict[str, Any]:
        """The refusal as the service sends it."""
        refusal: dict[str, Any] = {"ok": False, "conflict": [reason.to_dict() for reason in self.conflict]}
        if not self.conflict:
            refusal["detail"] = str(self)  # no earlier fact is at fault, so nothing else names the cause
        return refusal if self.irreducible else refusal | {"irreducible": False}
