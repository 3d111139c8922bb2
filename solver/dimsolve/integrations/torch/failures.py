"""Turns a failed export into sizes that break it and advice, in the user's dim names."""

from __future__ import annotations

import dataclasses
import itertools
import re
import sys
import traceback
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sympy
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from dimsolve.expr.syntax import Node, Parser, defined, show, substitute, symbol
from dimsolve.integrations import advice
from dimsolve.integrations.prover import Premises, Prover
from dimsolve.integrations.report import Failure
from dimsolve.integrations.torch import premises
from dimsolve.integrations.torch.translate import translate

_MOST_FAILURES = 5
_VIOLATED = re.compile(r"Constraints violated \((.*)\)!")
_INPUT = re.compile(r"L\['(\w+)'\]")


class _Suspect(NamedTuple):
    error: BaseException
    env: ShapeEnv
    undecided: Any  # the data-dependent expression, or None when a guard broke a Dim's range
    line: str


class Witness:
    """Notes what may turn into a failure. PyTorch catches most of its own errors, so none is examined at once."""

    def __init__(self, prover: Prover) -> None:
        self._prover = prover
        self._suspect: _Suspect | None = None
        # PyTorch keeps the user's line for a guard only under Dynamo. These are by position in `env.guards`.
        self._lines: weakref.WeakKeyDictionary[ShapeEnv, dict[int, str]] = weakref.WeakKeyDictionary()

    def note_open_question(self, env: ShapeEnv) -> None:
        """If a guard is recorded before the next open question, it comes from this one."""
        self._lines.setdefault(env, {})[len(env.guards)] = _user_line()

    def note_error(self, error: BaseException, env: ShapeEnv, undecided: Any = None) -> None:
        self._suspect = _Suspect(error, env, undecided, _user_line())

    def forget(self) -> None:
        self._suspect = None

    def explain(self, error: BaseException, ends_export: bool) -> list[Failure]:
        """The failures behind an error, once.

        A broken range always ends an export, even as an unrelated error when PyTorch trips while wording advice.
        """
        suspect, self._suspect = self._suspect, None
        if suspect is None or not (advice.led_to(suspect.error, error) or (ends_export and suspect.undecided is None)):
            return []
        examiner = _Examiner(suspect.env, self._prover)
        if suspect.undecided is not None:
            return examiner.branch(suspect.undecided, suspect.line)
        broken = examiner.guards(str(suspect.error), self._lines.get(suspect.env, {}))
        return list(itertools.islice(broken, _MOST_FAILURES))


def _user_line() -> str:
    return advice.user_line(traceback.walk_stack(sys._getframe()))


def _as_operand(size: Node) -> str:
    return f"({show(size)})" if size.args else show(size)


class _Examiner:
    def __init__(self, env: ShapeEnv, prover: Prover) -> None:
        self._env = env
        self._prover = prover

    def guards(self, message: str, lines: dict[int, str]) -> Iterator[Failure]:
        """The guards on the dims that PyTorch's message names, less those that only repeat an earlier break."""
        violated = match[1].split(", ") if (match := _VIOLATED.search(message)) else []
        sizes = [size for size in self._env.var_to_sources if self._torch_name(size) in violated]
        blamed = {name for size in sizes for name in self._spelled(size).names}
        earlier: Premises = ()
        for position, guard in enumerate(self._env.guards):
            if (claim := self._claim(guard.expr)) and blamed.intersection(claim.names):
                ranges = self._ranges(guard.expr.free_symbols)
                line = guard.sloc.maybe_user_loc or lines.get(position, "")
                if failure := self._failure(guard.expr, claim, ranges, line.strip(), earlier):
                    yield failure
                    earlier += (*ranges, claim)

    def branch(self, undecided: Any, line: str) -> list[Failure]:
        """A branch on data, which can be traced only if it always goes one way."""
        symbols, claim = frozenset(undecided.free_symbols), self._claim(undecided)
        if claim is None:
            return []
        known = (*premises.ranges(self._env, symbols), *premises.facts(self._env, symbols))
        failure = self._failure(undecided, claim, tuple(map(self._in_users_names, known)), line)
        return [failure] if failure else []

    def _ranges(self, symbols: Iterable[sympy.Symbol]) -> Premises:
        return tuple(map(self._in_users_names, premises.ranges(self._env, frozenset(symbols), as_declared=True)))

    def _claim(self, expr: Any) -> Node | None:
        translation = translate(expr)
        if translation is None or not translation.tree.is_claim or not premises.can_ask(self._env, translation):
            return None
        return self._in_users_names(translation.tree)

    def _failure(self, expr: Any, claim: Node, known: Premises, line: str, earlier: Premises = ()) -> Failure | None:
        translation = translate(expr)
        if translation is None or not translation.has_floats:
            return advice.examine(self._prover, claim, known, line, apart_from=earlier)
        # Spelled in integers, a float's rounding is unreadable. If it never goes wrong, its limits are to blame.
        if failure := advice.examine(self._prover, claim, known, line, apart_from=earlier):
            names = {size.name: self._spelled(size) for size in translation.symbols}
            guard = re.sub(r"\w+", lambda word: _as_operand(names[word[0]]) if word[0] in names else word[0], str(expr))
            return dataclasses.replace(failure, guard=guard)
        return advice.examine(self._prover, defined(claim), known, line, apart_from=earlier)

    def _in_users_names(self, claim: Node) -> Node:
        return substitute(claim, {s.name: self._spelled(s) for s in self._env.var_to_range if s.name in claim.names})

    def _spelled(self, size: sympy.Symbol) -> Node:
        """A Dim's name, a derived Dim's formula such as `2*k + 1`, or else the input and axis."""
        name = self._torch_name(size)
        if name in self._env.source_name_to_debug_name.values():
            return Parser().expression(re.sub(r"[^\W\d]\w*", r"`\g<0>`", name))
        return symbol(_INPUT.sub(r"\1", name).replace(".size()", ".shape").replace("`", "'"))

    def _torch_name(self, size: sympy.Symbol) -> str:
        sources = self._env.var_to_sources.get(size)
        return str(self._env._debug_name(sources[0]) if sources else size.name)
