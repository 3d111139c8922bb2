"""The answers that still hold. clients/cpp/include/dimsolve/detail/memory.hpp has the same rule: change both together.

| answer                                                      | lasts until                                           |
| ----------------------------------------------------------- | ----------------------------------------------------- |
| `always`, `never`, a resolved constant                      | it is undone, a range widens, or a fact is unverified |
| `sometimes`, exact bounds                                   | the next fact that is not implied                     |
| the rest; any with `requires`, `given`, `loops` or `explain` | the next fact                                        |
| one that is unverified, or cut short by the deadline        | it is not kept                                        |
"""

from __future__ import annotations

from dataclasses import dataclass, field

from dimsolve.context.catalog import OPS
from dimsolve.context.wire import Json, is_conflict, is_question

CAPACITY = 100_000  # answers of each lifetime


@dataclass
class _State:
    """What is known between two facts. A checkpoint holds on to it, so a restore brings its answers back."""

    proofs: dict[str, Json] = field(default_factory=dict)  # oldest first; shared with the states that narrow this one
    proof_count: int = 0  # how many of them hold here
    of_models: dict[str, Json] = field(default_factory=dict)  # shared across implied facts
    of_state: dict[str, Json] = field(default_factory=dict)


class Memory:
    """Answers by the JSON text of their question, for a context whose every change it is told of."""

    def __init__(self, default_min: int | None) -> None:
        self._default_min = default_min
        self._now = _State()
        self._checkpoints: list[tuple[str, _State]] = []

    def recall(self, question: str) -> Json | None:
        now = self._now
        return now.proofs.get(question) or now.of_models.get(question) or now.of_state.get(question)

    def note(self, text: str, op: Json, result: Json) -> None:
        """Take note of an op that the service has applied."""
        if is_question(op):
            self._keep(text, op, result)
        elif op["op"] == "checkpoint":
            self._checkpoints.append((op["name"], self._now))
        elif op["op"] in ("restore", "release"):
            self._unwind(op["name"], restore=op["op"] == "restore")
        elif not is_conflict(op, result):
            self._now = self._after(op, result)

    def _keep(self, text: str, op: Json, result: Json) -> None:
        if result.get("verified") is False or result.get("reason") == "deadline":
            return
        answers = self._shelf(op, result)
        if len(answers) < CAPACITY:
            answers[text] = result
        self._now.proof_count = len(self._now.proofs)

    def _shelf(self, op: Json, result: Json) -> dict[str, Json]:
        # A later fact can contradict `given`, leave `loops` with no iteration or take one's name, settle `requires`,
        # or make a reason needless.
        if op.get("given") or op.get("loops") or op.get("explain") or result.get("requires") or "at" in result:
            return self._now.of_state
        if result.get("verdict") in ("always", "never") or (op["op"] == "resolve" and result.get("value") is not None):
            return self._now.proofs
        if result.get("verdict") == "sometimes" or result.get("exact"):
            return self._now.of_models
        return self._now.of_state

    def _after(self, fact: Json, accepted: Json) -> _State:
        if self._may_widen(fact) or accepted.get("verified") is False:
            return _State()
        now = self._now
        return _State(now.proofs, now.proof_count, now.of_models if accepted.get("implied") else {})

    def _may_widen(self, fact: Json) -> bool:
        if fact["op"] != "declare" or self._default_min is None:
            return fact["op"] not in OPS
        low = fact.get("min", self._default_min)
        return low is None or low < self._default_min

    def _unwind(self, name: str, restore: bool) -> None:
        while self._checkpoints and self._checkpoints[-1][0] != name:
            self._checkpoints.pop()
        if not self._checkpoints:  # a fork has checkpoints from before this memory
            self._now = _State()
        elif restore:
            self._now = self._checkpoints[-1][1]
            while len(self._now.proofs) > self._now.proof_count:
                self._now.proofs.popitem()
        else:
            self._checkpoints.pop()
