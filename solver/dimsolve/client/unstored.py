"""A context whose history lives here. The service only caches what follows from it (docs/http.md)."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from typing import Any, Self

from dimsolve.client.connection import Connection, ServiceError
from dimsolve.client.context import RemoteContext, Sent, is_change
from dimsolve.client.history import Entry, History, pieces, replay_members
from dimsolve.context import wire
from dimsolve.context.op import Claim
from dimsolve.context.sympy_assumptions import under_assumptions
from dimsolve.context.wire import Json
from dimsolve.errors import InvalidInput

_MOST_STATES_AHEAD = 100_000
_CATCH_UPS = 8  # a history that takes several requests may be evicted between them
_DONE: Json = {"ok": True}

_canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False).encode


class UnstoredContext(RemoteContext):
    def __init__(self, connection: Connection, default_min: int | None, history: History, affinity: str = "") -> None:
        super().__init__(connection, int(bool(history.entries)), default_min, created=True)
        self._origin = f'"default_min":{wire.encode(default_min)}'
        self._history = history
        self._affinity = affinity
        self._is_deleted = False
        self._ahead: dict[str, dict[str, Json]] = {}  # the steps known from each state, by their op's canonical JSON
        self._here: str | None = None  # the present state's name, when it is known

    @property
    def id(self) -> None:
        return None

    def export(self, default_min: int | None = 0) -> list[Json]:
        return list(self._post("export", f',"for_default_min":{wire.encode(default_min)}')["ops"])

    def to_smtlib(self, claim: Claim | None = None) -> str:
        stated = None if claim is None else under_assumptions(claim)
        return str(self._post("smtlib", f',"claim":{wire.encode(stated)}')["script"])

    def delete(self) -> None:
        self._is_deleted, self._memory, self._history, self._ahead = True, None, History(), {}

    def __repr__(self) -> str:
        return f"<RemoteContext {self._connection.url}, unstored>"

    def _exchange(self, sent: Sent) -> tuple[list[Json], bool]:
        self._check_exists()
        if sent.if_version not in (None, self._version):
            detail = f"if_version is {sent.if_version}, but the context is at version {self._version}"
            raise ServiceError(detail, 409, "version_mismatch")
        try:
            return self._advance(sent)
        except (InvalidInput, ServiceError):
            raise
        except BaseException:  # an interrupt may have left `state` out of step with the history
            self._history.start_over()
            self._here = None
            raise

    def _advance(self, sent: Sent) -> tuple[list[Json], bool]:
        if known := self._known_results(sent):
            results, self._here = known
            self._history.untold += self._accept(sent, results)
            return results, True
        reply = self._post("ops", "," + sent.members(), moves=True)
        self._accept(sent, reply["results"])
        self._arrive(reply)
        return reply["results"], not reply.get("cut_short")

    def _known_results(self, sent: Sent) -> tuple[list[Json], str | None] | None:
        """The results and the state after them, if they can be had with no request."""
        if self._here not in self._ahead and sent.ops:
            return (foreseen, None) if (foreseen := self._foreseen(sent)) else None
        results: list[Any] = []
        state = self._here
        for op in sent.ops:
            steps = self._ahead.get(state or "")
            step = (steps and steps.get(_canonical(op))) or {}
            results.append(step.get("result"))
            state = step.get("next", state) if step else None
        if all(results) and not (sent.atomic and any(result.get("ok") is False for result in results)):
            return results, state
        foreseen = self._foreseen(sent)
        return (foreseen, state) if foreseen else None

    def _foreseen(self, sent: Sent) -> list[Json] | None:
        """The results of scope ops, or of a fact that the memory can tell. The service hears of them later."""
        if len(sent.ops) == 1 and self._memory and (result := self._memory.foresee(sent.texts[0], sent.ops[0])):
            return [result]
        return [_DONE] * len(sent.ops) if self._history.can_follow(sent.ops) else None

    def _accept(self, sent: Sent, results: list[Json]) -> list[Entry]:
        accepted = []
        for text, op, result in sent.applied(results):
            if is_change(op, result):
                accepted.append(Entry(text, result.get("verified", True)))
                self._history.add(op, accepted[-1])
        self._version += bool(accepted)
        return accepted

    def _arrive(self, reply: Json) -> None:
        self._history.state = self._here = reply["state"]
        self._history.untold = []
        if len(self._ahead) > _MOST_STATES_AHEAD:
            self._ahead.clear()
        for known in reply.get("ahead", ()):
            steps = [*known["steps"], *known.get("moves", ())]
            self._ahead[known["state"]] = {_canonical(step["op"]): step for step in steps}

    def _post(self, route: str, members: str = "", moves: bool = False) -> Json:
        """The reply, from a service that may have to be told the history first."""
        self._check_exists()
        for tries_left in reversed(range(_CATCH_UPS)):
            try:
                reply = self._post_after_untold(route, members)
                break
            except ServiceError as error:
                if error.code != "unknown_state" or not tries_left:
                    raise
                self._history.start_over()
        if not moves:
            self._arrive(reply)
        return reply

    def _post_after_untold(self, route: str, members: str) -> Json:
        history = self._history
        *earlier, last = pieces(history.untold)
        for piece in earlier:
            history.state = self._request("ops", piece, ',"ops":[]')["state"]
            del history.untold[: len(piece)]
        return self._request(route, last, members)

    def _request(self, route: str, replay: list[Entry], members: str) -> Json:
        start = self._origin if self._history.state is None else f'"state":"{self._history.state}"'
        body = f"{{{start},{replay_members(replay)}{members}}}" if replay else f"{{{start}{members}}}"
        # A recompile opens with the same request, so a proxy sends it where the answers are.
        self._affinity = self._affinity or f"{zlib.crc32(body.encode()):08x}"
        return self._connection.post_unstored(route, body, self._affinity)

    def _description(self) -> Json:
        return self._post("describe")

    def _forked(self) -> Self:
        self._check_exists()
        return type(self)(self._connection, self._default_min, self._history.copy(), self._affinity)

    def _joined(self, arms: Sequence[Self]) -> Self:
        for arm in arms:
            arm._check_exists()
        histories = ",".join(f"{{{arm._origin},{replay_members(arm._history.entries)}}}" for arm in arms)
        reply = self._connection.post_unstored("join", f'{{"arms":[{histories}]}}', self._affinity)
        history, unverified = History(), set(reply["unverified"])
        for index, op in enumerate(reply["replay"]):
            history.add(op, Entry(wire.encode(op), index not in unverified))
        history.start_over()
        return type(self)(self._connection, reply["default_min"], history, self._affinity)

    def _scope_name(self) -> str:
        return f"scope-{self._scope_depth}"  # the same in a recompile

    def _check_exists(self) -> None:
        if self._is_deleted:
            raise ServiceError("this context was deleted", 404, "context_not_found")
