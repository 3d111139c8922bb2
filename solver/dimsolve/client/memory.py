"""The answers that still hold. clients/cpp/include/dimsolve/detail/memory.hpp has the same rule: change both together.

- `always`, `never` and a resolved constant last until they are undone, a range widens, or a fact is unverified.
- `sometimes` and exact bounds last until the next fact that is not implied.
- The rest, and any with `requires`, `given`, `loops` or `explain`, last until the next fact.
- One that is unverified, or cut short by the deadline, is not kept.

A compiler enters the same loop nest again and again. So a fact that was undone is remembered too, with the answers
that followed it, and stating it again from the same place brings them back.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from dimsolve.context.catalog import OPS
from dimsolve.context.wire import Json, is_conflict, is_question

CAPACITY = 100_000  # answers of each lifetime; and facts and answers, in all, kept for scopes to be entered again


@dataclass
class _Known:
    """What is known between two facts. A checkpoint holds on to it, so a restore brings its answers back."""

    proofs: dict[str, Json] = field(default_factory=dict)  # oldest first; shared with the states that narrow this one
    proof_count: int = 0  # how many of them hold here
    of_models: dict[str, Json] = field(default_factory=dict)  # shared across implied facts
    of_state: dict[str, Json] = field(default_factory=dict)
    facts: dict[str, tuple[Json, _Known]] = field(default_factory=dict)  # each one's result, and what follows it


class Memory:
    """Answers by the JSON text of their question, for a context whose every change it is told of."""

    def __init__(self, default_min: int | None) -> None:
        self._default_min = default_min
        self._now = _Known()
        self._checkpoints: list[tuple[str, _Known]] = []
        self._kept_in_scopes = 0

    def recall(self, question: str) -> Json | None:
        now = self._now
        return now.proofs.get(question) or now.of_models.get(question) or now.of_state.get(question)

    def recall_fact(self, fact: str) -> Json | None:
        """The result that this fact had when it was last stated here. The caller must `note` it to apply it."""
        before = self._now.facts.get(fact)
        return before[0] if before else None

    def note(self, text: str, op: Json, result: Json) -> None:
        """Take note of an op that has been applied."""
        if is_question(op):
            self._keep(text, op, result)
        elif op["op"] == "checkpoint":
            self._checkpoints.append((op["name"], self._now))
        elif op["op"] in ("restore", "release"):
            self._unwind(op["name"], restore=op["op"] == "restore")
        elif not is_conflict(op, result):
            self._pass(text, op, result)

    def _keep(self, text: str, op: Json, result: Json) -> None:
        if result.get("verified") is False or result.get("reason") == "deadline":
            return
        answers = self._shelf(op, result)
        if len(answers) < CAPACITY:
            answers[text] = result
        self._now.proof_count = len(self._now.proofs)
        if self._checkpoints and self._has_room() and answers is self._now.proofs:
            self._now.of_state[text] = result  # a restore takes it off the proofs

    def _shelf(self, op: Json, result: Json) -> dict[str, Json]:
        # A later fact can contradict `given`, leave `loops` with no iteration or take one's name, settle `requires`,
        # move the part of a `fits` that overflows, or make a reason needless.
        if op.get("given") or op.get("loops") or op.get("explain") or result.get("requires") or "at" in result:
            return self._now.of_state
        if result.get("verdict") in ("always", "never") or (op["op"] == "resolve" and result.get("value") is not None):
            return self._now.proofs
        if result.get("verdict") == "sometimes" or result.get("exact"):
            return self._now.of_models
        return self._now.of_state

    def _pass(self, text: str, fact: Json, accepted: Json) -> None:
        before = self._now
        if self._may_widen(fact) or accepted.get("verified") is False:
            self._now = _Known()
        elif self.recall_fact(text) == accepted:
            self._now = before.facts[text][1]
            self._now.proof_count = before.proof_count
        else:
            self._now = _Known(before.proofs, before.proof_count, before.of_models if accepted.get("implied") else {})
            if self._checkpoints and self._has_room():
                before.facts[text] = accepted, self._now

    def _has_room(self) -> bool:
        self._kept_in_scopes += 1
        return self._kept_in_scopes <= CAPACITY

    def _may_widen(self, fact: Json) -> bool:
        if fact["op"] != "declare" or self._default_min is None:
            return fact["op"] not in OPS
        low = fact.get("min", self._default_min)
        return low is None or low < self._default_min

    def _unwind(self, name: str, restore: bool) -> None:
        while self._checkpoints and self._checkpoints[-1][0] != name:
            self._checkpoints.pop()
        if not self._checkpoints:  # a fork has checkpoints from before this memory
            self._now = _Known()
        elif restore:
            self._now = self._checkpoints[-1][1]
            while len(self._now.proofs) > self._now.proof_count:
                self._now.proofs.popitem()
        else:
            self._checkpoints.pop()
