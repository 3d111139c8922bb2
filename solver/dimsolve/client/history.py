"""The ops that an unstored context has accepted, and how many of them the service has yet to hear of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dimsolve.context.wire import Json
from dimsolve.errors import InvalidInput

_PIECE_OPS = 10_000
_PIECE_BYTES = 4 * 1024 * 1024


class Entry(NamedTuple):
    text: str
    verified: bool = True


class History:
    """`entries` rebuild the context. `untold` lead to it from `state`, the service's name for where it last was."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.state: str | None = None
        self.untold: list[Entry] = []
        self._names: list[str] = []  # of the open checkpoints
        self._places: list[int] = []  # their indices in `entries`

    def copy(self) -> History:
        twin = History()
        twin.entries, twin._names, twin._places = self.entries.copy(), self._names.copy(), self._places.copy()
        twin.start_over()
        return twin

    def start_over(self) -> None:
        self.state, self.untold = None, self.entries.copy()

    def can_follow(self, ops: Sequence[Json]) -> bool:
        """Whether these are all scope ops that the service would certainly accept."""
        if not all(map(_is_scope_op, ops)):
            return False
        try:
            names_after(self._names, ops)
        except InvalidInput:
            return False
        return True

    def add(self, op: Json, entry: Entry) -> None:
        """Take in an accepted fact or scope op. What a `restore` undoes is dropped, so catching up never replays it."""
        kind = op["op"]
        if kind == "checkpoint":
            self._names.append(op["name"])
            self._places.append(len(self.entries))
        elif kind in ("restore", "release"):
            self._names = names_after(self._names, [op])
            index = self._places[len(self._names) - (kind == "restore")]
            del self._places[len(self._names) :]
            if kind == "restore":
                del self.entries[index + 1 :]
                return
            if index == len(self.entries) - 1:
                self.entries.pop()
                return
        self.entries.append(entry)


def _is_scope_op(op: Json) -> bool:
    is_named = type(op) is dict and len(op) == 2 and type(op.get("name")) is str
    return is_named and op.get("op") in ("checkpoint", "restore", "release")


def names_after(checkpoints: list[str], ops: Sequence[Json], where: str = "") -> list[str]:
    """The open checkpoints once `ops` have run. It raises if one of them goes back to another."""
    names = checkpoints.copy()
    for op in filter(_is_scope_op, ops):
        while op["op"] != "checkpoint":
            if not names:
                raise InvalidInput(f"there is no checkpoint named {op['name']!r}{where}", "unknown_checkpoint")
            if names.pop() == op["name"]:
                break
        if op["op"] != "release":
            names.append(op["name"])
    return names


def pieces(entries: list[Entry]) -> Iterator[list[Entry]]:
    """One or more runs of entries, each well within the limits of a request."""
    start = size = 0
    for index, entry in enumerate(entries):
        if index - start >= _PIECE_OPS or size > _PIECE_BYTES:
            yield entries[start:index]
            start, size = index, 0
        size += len(entry.text)
    yield entries[start:]


def replay_members(entries: list[Entry]) -> str:
    """Those of a request's JSON object."""
    members = f'"replay":[{",".join([entry.text for entry in entries])}]'
    unverified = [index for index, entry in enumerate(entries) if not entry.verified]
    return f'{members},"unverified":{unverified}' if unverified else members
