"""A context's states, each named by a hash of everything that made it, so that a name is never out of date."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from dimsolve import InvalidInput

_NODE_BYTES = 300  # a state, its name and its op's string, beside the op's text

canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode


@dataclass(slots=True, eq=False)
class State:
    """The last link of a history. Links never change, so undoing is going back to an earlier one."""

    name: str
    parent: State | None = None
    op: str = ""  # canonical JSON
    verified: bool = True
    depth: int = 0
    facts: int = 0
    weight: int = 0  # of the whole history
    checkpoint: Checkpoint | None = None  # the latest that is still open

    @classmethod
    def empty(cls, owner: str, default_min: int | None) -> State:
        return cls(_hashed(f"{owner} {default_min}"))

    def after(self, op: dict[str, Any], text: str, verified: bool) -> State:
        """The state once an accepted fact or scope op has run. `text` is the op's canonical JSON."""
        kind = op["op"]
        if kind == "restore":
            return self._open(op.get("name")).state
        if kind == "release":
            released = self._open(op.get("name"))
            if released.state is self:  # a scope that was undone leaves no trace
                return released.before
            return self._child(text, released.before.checkpoint)
        if kind != "checkpoint":
            return self._child(text, self.checkpoint, verified, facts=1)
        state = self._child(text, None)
        state.checkpoint = Checkpoint(op.get("name"), self, state)
        return state

    def since(self, ancestor: State) -> list[State]:
        """The links after `ancestor`, oldest first."""
        links, link = [], self
        while link.parent is not None and link.depth > ancestor.depth:
            links.append(link)
            link = link.parent
        return links[::-1]

    def shared_with(self, other: State) -> State:
        """The latest state in both histories."""
        one = self
        while one.name != other.name:
            if one.depth < other.depth:
                one, other = other, one
            assert one.parent is not None
            one = one.parent
        return one

    def _child(self, text: str, checkpoint: Checkpoint | None, verified: bool = True, facts: int = 0) -> State:
        name, weight = _hashed(f"{self.name} {verified} {text}"), self.weight + _NODE_BYTES + len(text)
        return State(name, self, text, verified, self.depth + 1, self.facts + facts, weight, checkpoint)

    def _open(self, name: object) -> Checkpoint:
        checkpoint = self.checkpoint
        while checkpoint is not None and checkpoint.name != name:
            checkpoint = checkpoint.before.checkpoint
        if checkpoint is None:
            raise InvalidInput(f"there is no checkpoint named {name!r}", "unknown_checkpoint")
        return checkpoint


@dataclass(slots=True, eq=False)
class Checkpoint:
    """The states on either side of a `checkpoint` op."""

    name: Any
    before: State
    state: State


def _hashed(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
