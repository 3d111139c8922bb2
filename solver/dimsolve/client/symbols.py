"""Telling, with no parser, that a `declare` is the first that a context hears of its symbol."""

from __future__ import annotations

import functools
import re

from dimsolve.context import working_context
from dimsolve.context.catalog import apply_op
from dimsolve.context.wire import Json
from dimsolve.errors import InvalidInput

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FIELDS = frozenset({"op", "name", "min", "max", "label"})
_PLAINLY_ACCEPTED: Json = {"ok": True, "implied": False, "substitutions": []}


class Words:
    """Every word in the ops so far. A plain name that is not among them is in no fact and no answer."""

    def __init__(self, default_min: int | None, is_new: bool) -> None:
        """A fork or a join is not new: it has facts that were never shown here."""
        self._default_min = default_min
        self._seen: set[str] | None = set() if is_new else None

    def add(self, text: str) -> None:
        if "\\" in text:  # an escape may hide a word, or spell one in another way
            self._seen = None
        elif self._seen is not None:
            self._seen.update(_WORD.findall(text))

    def first_declaration(self, op: Json) -> Json | None:
        """The result of an op that only gives a range to a new symbol, which no other fact can affect."""
        if self._seen is None or type(op) is not dict or op.get("op") != "declare" or not op.keys() <= _FIELDS:
            return None
        name, ends = op.get("name"), tuple((end, op[end]) for end in ("min", "max") if end in op)
        is_new = type(name) is str and _WORD.fullmatch(name) and name not in self._seen
        is_plain = isinstance(op.get("label"), str | None) and all(type(n) is int or n is None for _, n in ends)
        return _PLAINLY_ACCEPTED if is_new and is_plain and _is_plainly_accepted(self._default_min, ends) else None


@functools.lru_cache(maxsize=1024)
def _is_plainly_accepted(default_min: int | None, ends: tuple[tuple[str, int | None], ...]) -> bool:
    """The library says, on an empty context. A range of one value, or of none, has more to report."""
    try:
        return apply_op(working_context(default_min), {"op": "declare", "name": "n", **dict(ends)}) == _PLAINLY_ACCEPTED
    except InvalidInput:
        return False
