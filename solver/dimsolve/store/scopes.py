"""Named checkpoints, which behave as SQL savepoints."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from dimsolve.errors import InvalidInput
from dimsolve.store.store import Store


class Checkpoint(NamedTuple):
    """`entries` counts the entries that precede it."""

    name: str
    mark: int
    entries: int


class Scopes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.checkpoints: list[Checkpoint] = []
        self._floor = 0  # checkpoints below this index were made outside the innermost `with` block

    def checkpoint(self, name: str) -> None:
        store = self._store
        self.checkpoints.append(Checkpoint(name, store.trail.mark(), len(store.entries)))

    def restore(self, name: str) -> None:
        index = self._index_of(name)
        del self.checkpoints[index + 1 :]
        self._store.trail.undo(self.checkpoints[index].mark)

    def release(self, name: str) -> None:
        del self.checkpoints[self._index_of(name) :]

    @contextlib.contextmanager
    def temporary(self) -> Iterator[None]:
        outer_floor, self._floor = self._floor, len(self.checkpoints)
        with self._store.trail.held() as mark:
            try:
                yield
            finally:
                del self.checkpoints[self._floor :]
                self._floor = outer_floor
                self._store.trail.undo(mark)

    def finalise(self) -> None:
        """With no checkpoint, nothing that has been done can be undone."""
        if not self.checkpoints:
            self._store.trail.forget()

    def _index_of(self, name: str) -> int:
        for index in reversed(range(len(self.checkpoints))):
            if self.checkpoints[index].name == name:
                if index < self._floor:
                    raise InvalidInput(f"checkpoint {name!r} was made outside this scope", "unknown_checkpoint")
                return index
        raise InvalidInput(f"there is no checkpoint named {name!r}", "unknown_checkpoint")
