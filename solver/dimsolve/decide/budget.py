"""Effort, counted in steps so that answers repeat. The clock is read only as a last resort."""

from __future__ import annotations

import time

from dimsolve.decide.runtime import RUNTIME
from dimsolve.results import UnknownReason

_STEPS_BETWEEN_REPORTS = 256


class OutOfEffort(Exception):
    """A search ended with neither a model nor a proof."""

    def __init__(self, reason: UnknownReason = "effort") -> None:
        super().__init__(reason)
        self.reason: UnknownReason = reason


class Budget:
    """The work of one op. A step is roughly one evaluation of one constraint."""

    def __init__(self) -> None:
        self.effort: float = 1
        self.spent = 0
        self._next_report = _STEPS_BETWEEN_REPORTS
        self._deadline: float | None = None
        self.is_late = False

    def start(self, effort: float) -> None:
        self.effort = effort
        self.spent = 0
        self._next_report = _STEPS_BETWEEN_REPORTS
        self._deadline = None
        self.is_late = False

    def charge(self, steps: int) -> None:
        self.spent += steps
        if self.spent >= self._next_report:
            self._next_report = self.spent + _STEPS_BETWEEN_REPORTS
            self.is_late = self.seconds_left() <= 0
            if report := RUNTIME.get().on_progress:
                report()

    def allowance(self, steps: int) -> int:
        """What `spent` will be once `steps`, scaled by the effort, have been used."""
        return self.spent + int(steps * self.effort)

    def require(self, allowance: int) -> None:
        if self.is_late or self.spent >= allowance:
            raise OutOfEffort("deadline" if self.is_late else "effort")

    def seconds_left(self) -> float:
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + RUNTIME.get().seconds_per_op
        return self._deadline - now
