"""A context that the service keeps."""

from __future__ import annotations

import json
import secrets
import urllib.parse
import weakref
from collections.abc import Sequence
from typing import Self

from dimsolve.client.connection import Connection, ServiceError
from dimsolve.client.context import RemoteContext, Sent, is_change
from dimsolve.context import wire
from dimsolve.context.op import Claim
from dimsolve.context.sympy_assumptions import under_assumptions
from dimsolve.context.wire import Json

Created = weakref.WeakValueDictionary[str, "StoredContext"]  # the contexts that one client has made, by id


class StoredContext(RemoteContext):
    def __init__(
        self, connection: Connection, siblings: Created, id: str, version: int, default_min: int | None, created: bool
    ) -> None:
        super().__init__(connection, version, default_min, created)
        self._siblings = siblings
        self._id = id
        self._path = _path(id)

    @classmethod
    def create(cls, connection: Connection, created: Created, request: Json, default_min: int | None) -> Self:
        reply = connection.post("/v1/contexts", wire.encode(request), changes=True)
        context = created[reply["id"]] = cls(connection, created, reply["id"], reply["version"], default_min, True)
        return context

    @classmethod
    def open(cls, connection: Connection, created: Created, id: str) -> Self:
        described = connection.get(_path(id))
        if creator := created.get(id):
            creator._memory = None  # it is no longer the only writer
        return cls(connection, created, id, described["version"], described["default_min"], False)

    @property
    def id(self) -> str:
        return self._id

    def export(self, default_min: int | None = 0) -> list[Json]:
        query = urllib.parse.urlencode({"default_min": wire.encode(default_min)})
        return list(self._get(f"/export?{query}")["ops"])

    def to_smtlib(self, claim: Claim | None = None) -> str:
        query = {"format": "smtlib"}
        if claim is not None:
            stated = json.loads(wire.encode(under_assumptions(claim)))
            query["claim"] = stated if isinstance(stated, str) else wire.encode(stated)
        return self._connection.get_text(f"{self._path}/export?{urllib.parse.urlencode(query)}")

    def delete(self) -> None:
        self._memory = None
        self._connection.delete(self._path)

    def __repr__(self) -> str:
        return f"<RemoteContext {self._connection.url}{self._path}>"

    def _exchange(self, sent: Sent) -> tuple[list[Json], bool]:
        changes = not all(map(wire.is_question, sent.ops))
        condition = "" if sent.if_version is None else f',"if_version":{wire.encode(sent.if_version)}'
        try:
            reply = self._connection.post(f"{self._path}/ops", f"{{{sent.members()}{condition}}}", changes=changes)
        except ServiceError as error:
            # A change may have been applied, or may yet be. A 404 or 409 shows another writer.
            if changes or error.status in (404, 409):
                self._memory = None
            raise
        changed = changes and any(is_change(op, result) for _, op, result in sent.applied(reply["results"]))
        self._see(reply["version"], expected=self._version + changed)
        return reply["results"], True

    def _description(self) -> Json:
        return self._get("")

    def _forked(self) -> Self:
        return self.create(self._connection, self._siblings, {"fork": self._id}, self._default_min)

    def _joined(self, arms: Sequence[Self]) -> Self:
        return self.create(self._connection, self._siblings, {"join": [arm.id for arm in arms]}, self._default_min)

    def _scope_name(self) -> str:
        return f"scope-{secrets.token_hex(8)}"  # other writers may have scopes of their own

    def _get(self, path: str) -> Json:
        document = self._connection.get(self._path + path)
        self._see(document.get("version", self._version), expected=self._version)
        return document

    def _see(self, version: int, expected: int) -> None:
        """Any other version shows another writer, who may write again unseen: so the memory goes for good."""
        self._version = version
        if version != expected:
            self._memory = None


def _path(id: str) -> str:
    return f"/v1/contexts/{urllib.parse.quote(id, safe='')}"
