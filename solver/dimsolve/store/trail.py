"""The undo trail. Every change to a context goes through it, so undoing costs only what is undone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_ABSENT = object()
_APPENDED = object()


class Trail:
    def __init__(self, on_undo: Callable[[], None]) -> None:
        # Flat triples of (container, key, old value): a tuple for each would triple the memory.
        self._log: list[Any] = []
        self._on_undo = on_undo

    def mark(self) -> int:
        return len(self._log)

    def set(self, table: dict[_Key, _Value], key: _Key, value: _Value) -> None:
        self._log += table, key, table.get(key, _ABSENT)
        table[key] = value

    def delete(self, table: dict[_Key, _Value], key: _Key) -> None:
        self._log += table, key, table.pop(key)

    def append(self, items: list[_Value], item: _Value) -> None:
        self._log += items, None, _APPENDED
        items.append(item)

    def file(self, index: dict[_Key, list[_Value]], key: _Key, item: _Value) -> None:
        """Append to the list under `key`."""
        if key in index:
            self.append(index[key], item)
        else:
            self.set(index, key, [item])

    def undo(self, mark: int) -> None:
        log = self._log
        if len(log) > mark:
            self._on_undo()
        while len(log) > mark:
            old, key, container = log.pop(), log.pop(), log.pop()
            if old is _APPENDED:
                container.pop()
            elif old is _ABSENT:
                del container[key]
            else:
                container[key] = old
