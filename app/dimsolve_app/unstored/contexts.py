"""Answering a request of the form "from this state, run these ops"."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import dimsolve
from dimsolve import Context, InvalidInput
from dimsolve.arguments import checked_effort, checked_limit
from dimsolve.context import solver_of
from dimsolve.context.catalog import OPS, Op, read_op
from dimsolve_app import metrics
from dimsolve_app.engine.batch import (
    SCOPE_DONE,
    Answer,
    Batch,
    Performer,
    logged_ops_of,
    run_batch,
    to_json,
)
from dimsolve_app.engine.jobs import Job, NeedsThread
from dimsolve_app.problems import Problem, invalid
from dimsolve_app.settings import Settings
from dimsolve_app.unstored.answers import AnswerCache, Step
from dimsolve_app.unstored.cursors import Cursor, CursorCache
from dimsolve_app.unstored.states import State, canonical

_SCOPE_OPS = {name: {"op", "name"} for name, op in OPS.items() if op.kind == "scope"}
_FACT_OPS = frozenset(name for name, op in OPS.items() if op.kind == "fact")


class Position(Protocol):
    """Where a client says that its context is: `replay` after `state`."""

    default_min: int | None
    state: str | None
    replay: list[Any]
    unverified: list[int]


class _Undone(Exception):
    """A conflict ended an atomic batch."""

    def __init__(self, results: list[str]) -> None:
        self.results = results


class UnstoredContexts:
    """Each method gives the JSON of its reply."""

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.limits
        self._most_replayed = settings.max_facts + settings.max_ops  # a client learns of the limit at its next request
        self._answers = AnswerCache(settings.unstored_bytes // 2)
        self._cursors = CursorCache(settings.unstored_bytes // 2)

    def run(self, owner: str, position: Position, batch: Batch, job: Job) -> str:
        with self._arriving(owner, position, job) as (cursor, start):
            walk = _Walk(self._answers, start, job)
            results = walk.recall_all(batch) or self._solve(cursor, walk, batch)
            cursor.state = walk.state
            members = f'"state":"{walk.state.name}","results":[{",".join(results)}]'
            if not walk.misses and (ahead := self._read_ahead(cursor)):  # a miss shows a compile that is new here
                members += f',"ahead":[{",".join(ahead)}]'
        walk.count()
        return f'{{{members},"cut_short":true}}' if walk.cut_short else f"{{{members}}}"

    def view(self, owner: str, position: Position, show: Callable[[Context, str], str], job: Job) -> str:
        with self._arriving(owner, position, job) as (cursor, state):
            shown = show(cursor.context_at(state, job), state.name)
            cursor.state = state
        return shown

    def join(self, owner: str, arms: Sequence[Position], job: Job) -> str:
        with contextlib.ExitStack() as stack:
            places = [stack.enter_context(self._arriving(owner, arm, job, keep=False)) for arm in arms]
            joined = dimsolve.join(*(cursor.context_at(state, job) for cursor, state in places))
        logged = logged_ops_of(joined)
        unverified = [index for index, entry in enumerate(logged) if not entry.verified]
        return to_json(
            {"default_min": joined.default_min, "replay": [op for op, _ in logged], "unverified": unverified}
        )

    def forget_unused(self, seconds: float) -> None:
        self._cursors.forget_unused(seconds)

    def measure(self) -> None:
        metrics.UNSTORED_BYTES.labels("answers").set(self._answers.bytes)
        metrics.UNSTORED_BYTES.labels("solvers").set(self._cursors.bytes)

    @contextlib.contextmanager
    def _arriving(self, owner: str, position: Position, job: Job, keep: bool = True) -> Iterator[tuple[Cursor, State]]:
        """A cursor for this job alone. Unless the block moves it, it stays where the client will look for it again."""
        cursor = self._cursor(owner, position, job)
        is_known = position.state is not None
        try:
            yield cursor, self._after_replay(cursor, position, job) if position.replay else cursor.state
            is_known |= keep
        except Exception as error:
            if not isinstance(error, NeedsThread | Problem | InvalidInput):  # a bug may have left it half changed
                cursor.drop_solver()
            raise
        finally:
            if is_known:
                self._cursors.put(owner, cursor)

    def _cursor(self, owner: str, position: Position, job: Job) -> Cursor:
        if position.state is None:
            checked_limit("default_min", position.default_min, self._limits)
            return Cursor(State.empty(owner, position.default_min), position.default_min, self._limits)
        if (cursor := self._cursors.take(owner, position.state)) is None:
            job.will_block()  # so that only the request's last try counts it
            metrics.STATES_UNKNOWN.inc()
            raise Problem(409, "unknown_state", "this state is not held here; send the whole history as 'replay'")
        return cursor

    def _after_replay(self, cursor: Cursor, position: Position, job: Job) -> State:
        state, unverified = cursor.state, set(position.unverified)
        for index, op in enumerate(position.replay):
            job.tick()
            try:
                state = self._replayed(state, op, index not in unverified)
            except InvalidInput as error:
                raise Problem(422, "invalid_history", f"op {index} of 'replay': {error}") from None
        return state

    def _replayed(self, state: State, op: Any, verified: bool) -> State:
        """Only the name is worked out. The solver sees the op when, and if, it has something to solve after it."""
        kind = op.get("op") if type(op) is dict and type(op.get("op")) is str else None
        is_scope_op = kind in _SCOPE_OPS and op.keys() == _SCOPE_OPS[kind] and type(op["name"]) is str
        if not is_scope_op and kind not in _FACT_OPS:
            raise InvalidInput("it is not a fact or a scope op")
        if not is_scope_op:  # reading ahead passes it to other clients, so it must be well formed
            read_op(None, op)
            checked_effort(op.get("effort"))
        text = _text(op)
        after = state.after(op, text, verified)
        if after.facts > self._most_replayed:
            raise InvalidInput(f"a context holds at most {self._limits.facts:,} facts")
        if verified:  # so that reading ahead can follow it
            self._answers.keep(state.name, text, Step(SCOPE_DONE if is_scope_op else None, after.name))
        return after

    def _solve(self, cursor: Cursor, walk: _Walk, batch: Batch) -> list[str]:
        if not batch.ops:
            return []
        start = walk.state
        context = cursor.context_at(start, walk.job)
        try:
            # One op too: the job may be ended after a fact has gone in, and the solver must then be where it was.
            with solver_of(context).atomic() if batch.may_change else contextlib.nullcontext():
                outcome = run_batch(context, batch, walk.job, walk)
                if outcome.stopped:
                    raise _Undone(outcome.results)
        except _Undone as undone:
            walk.state = start
            return undone.results
        except BaseException:
            walk.state = start
            raise
        finally:
            cursor.moved(walk.state, walk.misses, batch.size)
            if walk.cut_short:  # the solver's own memory may hold what was cut short
                cursor.drop_solver()
        return outcome.results

    def _read_ahead(self, cursor: Cursor) -> list[str]:
        if cursor.state.name in cursor.sent:
            return []
        ahead = self._answers.ahead(cursor.state.name, cursor.sent, cursor.window)
        cursor.sent.add(cursor.state.name)
        if ahead:
            cursor.widen_window()
        return ahead


class _Walk(Performer):
    """One batch's way from state to state, which takes answers from the cache and adds the new ones to it."""

    def __init__(self, answers: AnswerCache, start: State, job: Job) -> None:
        super().__init__(job)
        self.state = start
        self._answers = answers
        self._hits = self.misses = 0
        self._texts: dict[int, str] = {}  # by the op's id

    def recall_all(self, batch: Batch) -> list[str]:
        """Every result, or none if the solver is needed for any."""
        results, state = [], self.state
        for document in batch.ops:
            self.job.tick()
            text = self._texts[id(document)] = _text(document)
            answer, next_state = self._answers.recall(state.name, text)
            if answer is None:
                return []
            results.append(answer.text)
            if next_state is not None:
                state = state.after(document, text, answer.verified)
            elif batch.atomic and not answer.ok:
                if len(results) < len(batch.ops):
                    return []  # the ops after it have yet to be checked
                state = self.state
        self.state, self._hits = state, len(results)
        return results

    def perform(self, context: Context, op: Op, arguments: dict[str, Any], document: dict[str, Any]) -> Answer:
        text, before = self._texts.get(id(document)) or _text(document), self.state
        if op.kind == "question" and (known := self._answers.recall(before.name, text).answer):
            self._hits += 1
            return known
        answer = super().perform(context, op, arguments, document)
        self.misses += 1
        changes = answer.ok and op.kind != "question"
        if changes:
            self.state = before.after(document, text, answer.verified)
        if not self.cut_short:
            self._answers.keep(before.name, text, Step(answer, self.state.name if changes else None))
        return answer

    def count(self) -> None:
        if self._hits:
            metrics.ANSWER_HITS.inc(self._hits)
        if self.misses:
            metrics.ANSWER_MISSES.inc(self.misses)


def _text(op: object) -> str:
    try:
        return canonical(op)
    except RecursionError:
        raise invalid(InvalidInput("the body's JSON is nested too deep", "nested_too_deep")) from None
