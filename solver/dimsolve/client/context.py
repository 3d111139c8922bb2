"""A context that lives on the service."""

from __future__ import annotations

import contextlib
import copy
import json
import secrets
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from dimsolve.client import wire
from dimsolve.client.batch import Batch, settle
from dimsolve.client.connection import Connection, ServiceError
from dimsolve.client.memory import Memory
from dimsolve.client.wire import Json
from dimsolve.context.catalog import Op
from dimsolve.errors import InvalidInput
from dimsolve.results import Result, Stores, Substitution
from dimsolve.tensors.results import Description

if TYPE_CHECKING:  # the op methods are made at run time, with the signatures of Context's
    from dimsolve.context import Context as _Signatures
else:
    _Signatures = object


@wire.with_op_methods
class RemoteContext(_Signatures):
    """Has the methods, results and exceptions of `Context`, and like it is not thread-safe.

    Get one from `Client.context` or `Client.open`. A `with` block deletes at its end a context that it created.
    """

    def __init__(self, connection: Connection, id: str, version: int, default_min: int | None, created: bool) -> None:
        self._connection = connection
        self._id = id
        self._path = context_path(id)
        self._version = version
        self._default_min = default_min
        self._created = created
        self._memory = Memory(default_min) if created else None
        self._scoped: list[str] | None = None  # the checkpoints made in the innermost `scope()`, if one is open
        self._callbacks: list[Callable[[Substitution], object]] = []

    @property
    def id(self) -> str:
        """What `Client.open` takes."""
        return self._id

    @property
    def version(self) -> int:
        """The version in the service's latest reply."""
        return self._version

    @property
    def default_min(self) -> int | None:
        """The least value of a symbol that was never declared."""
        return self._default_min

    def on_substitution(self, callback: Callable[[Substitution], object]) -> None:
        """Call `callback` with each substitution that a fact stated through this object causes."""
        self._callbacks.append(callback)

    def stores(self) -> Stores:
        """The symbols, the facts and the contents of the four stores."""
        return wire.decode(Stores, self._get(""))

    def describe(self) -> Description:
        """Everything the context holds. `str` of it is a readable dump."""
        return wire.decode(Description, self._get(""))

    def export(self, default_min: int | None = 0) -> list[Json]:
        """Ops that rebuild this context on a new one that has `default_min`."""
        query = urllib.parse.urlencode({"default_min": wire.encode(default_min)})
        return list(self._get(f"/export?{query}")["ops"])

    def to_smtlib(self) -> str:
        """The ranges and facts as an SMT-LIB script."""
        return self._connection.get_text(f"{self._path}/export?format=smtlib")

    def fork(self) -> Self:
        """An independent copy, on the same service."""
        return self._create(self._connection, {"fork": self._id}, self._default_min)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """A `with` block whose facts and checkpoints are undone at its end."""
        name = f"scope-{secrets.token_hex(8)}"
        outer = self._scoped
        self.checkpoint(name)
        self._scoped = []
        try:
            yield
        finally:
            self._scoped = [name]
            try:
                self.run([{"op": "restore", "name": name}, {"op": "release", "name": name}])
            finally:
                self._scoped = outer

    @contextlib.contextmanager
    def batch(self, *, atomic: bool = False) -> Iterator[Batch]:
        """A `with` block that sends the ops queued in it as one request, and then raises the first conflict.

        The other ops stay applied, unless `atomic`. If the block itself raises, nothing is sent.
        """
        batch = Batch()
        try:
            yield batch
        finally:
            queued = batch._close()
        settle(queued, self._apply([pending._text for pending in queued], atomic), atomic)

    def run(
        self, ops: Iterable[Mapping[str, Any]], *, atomic: bool = False, if_version: int | None = None
    ) -> list[Json]:
        """Send ops in their JSON form as one request, and give their JSON results. A conflict is a result."""
        results = self._send([wire.encode(op) for op in ops], atomic, if_version)
        return copy.deepcopy(results) if self._memory else results  # the memory holds the originals

    def delete(self) -> None:
        """Delete the context from the service. Left alone, it expires once it has been idle long enough."""
        self._memory = None
        self._connection.delete(self._path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._created:
            self.delete()

    def __str__(self) -> str:
        return str(self.describe())

    def __repr__(self) -> str:
        return f"<RemoteContext {self._connection.url}{self._path}>"

    @classmethod
    def _create(cls, connection: Connection, request: Json, default_min: int | None) -> Self:
        reply = connection.post("/v1/contexts", wire.encode(request), changes=True)
        context = cls(connection, reply["id"], reply["version"], default_min, created=True)
        connection.created[context.id] = context
        return context

    def _join_remotely(self, arms: Sequence[object]) -> Self:
        """What `dimsolve.join` does with remote contexts."""
        ids = [arm.id for arm in arms if isinstance(arm, RemoteContext) and arm._connection.url == self._connection.url]
        if len(ids) < len(arms):
            raise InvalidInput("the arms of a join must all be on one service, or all in this process")
        return self._create(self._connection, {"join": ids}, self._default_min)

    def _submit(self, op: Op, text: str) -> Result:
        (result,) = self._apply([text], atomic=False)
        return wire.outcome(json.loads(text), result)

    def _apply(self, texts: list[str], atomic: bool) -> list[Json]:
        recalled = [self._memory and self._memory.recall(text) for text in texts]
        results = [result for result in recalled if result]
        if len(results) < len(texts) or (atomic and any(result.get("ok") is False for result in results)):
            return self._send(texts, atomic)
        return results

    def _send(self, texts: list[str], atomic: bool, if_version: int | None = None) -> list[Json]:
        ops = [json.loads(text) for text in texts]
        scoped = _scoped_after(self._scoped, ops)
        changes = not all(map(wire.is_question, ops))
        body = wire.request_body(texts, atomic=atomic, **({} if if_version is None else {"if_version": if_version}))
        try:
            reply = self._connection.post(f"{self._path}/ops", body, changes=changes)
            applied = _applied(texts, ops, reply["results"], atomic)
            self._note(applied, reply["version"])
        except InvalidInput:
            raise  # nothing was applied
        except BaseException as error:
            # A change may have been applied, or may yet be. A 404 or 409 shows another writer.
            if changes or (isinstance(error, ServiceError) and error.status in (404, 409)):
                self._memory = None
            raise
        self._scoped = scoped if applied else self._scoped
        self._announce_all(result for _, _, result in applied)
        return list(reply["results"])

    def _note(self, applied: list[tuple[str, Json, Json]], version: int) -> None:
        changed = any(not wire.is_question(op) and not wire.is_conflict(op, result) for _, op, result in applied)
        self._see(version, expected=self._version + changed)
        if self._memory:
            for text, op, result in applied:
                self._memory.note(text, op, result)

    def _see(self, version: int, expected: int) -> None:
        """Any other version shows another writer, who may write again unseen: so the memory goes for good."""
        self._version = version
        if version != expected:
            self._memory = None

    def _get(self, path: str) -> Json:
        document = self._connection.get(self._path + path)
        self._see(document.get("version", self._version), expected=self._version)
        return document

    def _announce_all(self, results: Iterable[Json]) -> None:
        for result in results:
            for substitution in result.get("substitutions", ()):
                for callback in self._callbacks:
                    callback(wire.decode(Substitution, substitution))


def context_path(id: str) -> str:
    return f"/v1/contexts/{urllib.parse.quote(id, safe='')}"


def _scoped_after(scoped: list[str] | None, ops: list[Json]) -> list[str] | None:
    """A scope's checkpoints once `ops` have run. Going back to an older one would drop the scope's own."""
    if scoped is None:
        return None
    names = scoped.copy()
    for op in ops:
        match op:
            case {"op": "checkpoint", "name": name}:
                names.append(name)
            case {"op": "restore" | "release" as kind, "name": name}:
                if name not in names:
                    raise InvalidInput(f"there is no checkpoint named {name!r} in this scope", "unknown_checkpoint")
                while names[-1] != name:
                    names.pop()
                if kind == "release":
                    names.pop()
    return names


def _applied(texts: list[str], ops: list[Json], results: list[Json], atomic: bool) -> list[tuple[str, Json, Json]]:
    """The ops that took effect, with their results: none, when a conflict undid the batch."""
    if wire.was_undone(results, atomic):
        return []
    return list(zip(texts, ops, results, strict=True))
