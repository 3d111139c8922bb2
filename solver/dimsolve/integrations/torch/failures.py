"""Turns a failed export into sizes that break it and advice, in the user's dim names."""

from __future__ import annotations

import itertools
import re
import sys
import traceback
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sympy
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from dimsolve.expr.syntax import Node, negation, substitute, symbol, within
from dimsolve.expr.syntax.parser import Parser
from dimsolve.expr.syntax.printer import show, show_name
from dimsolve.integrations.torch import premises
from dimsolve.integrations.torch.prover import Prover
from dimsolve.integrations.torch.report import Failure
from dimsolve.integrations.torch.translate import translate

_MOST_FAILURES = 5
_MOST_SUGGESTIONS = 3
_VIOLATED = re.compile(r"Constraints violated \((.*)\)!")
_INPUT = re.compile(r"L\['(\w+)'\]")
_NOT_USER_CODE = {"torch", "dimsolve", "sympy", *sys.stdlib_module_names}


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
        if suspect is None or not (_led_to(suspect.error, error) or (ends_export and suspect.undecided is None)):
            return []
        examiner = _Examiner(suspect.env, self._prover)
        if suspect.undecided is not None:
            return examiner.branch(suspect.undecided, suspect.line)
        broken = examiner.guards(str(suspect.error), self._lines.get(suspect.env, {}))
        return list(itertools.islice(broken, _MOST_FAILURES))


def _led_to(cause: BaseException, error: BaseException | None) -> bool:
    return error is not None and (error is cause or _led_to(cause, error.__context__))


def _user_line() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "torch").partition(".")[0] not in _NOT_USER_CODE:
            return f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
    return ""


class _Examiner:
    def __init__(self, env: ShapeEnv, prover: Prover) -> None:
        self._env = env
        self._prover = prover

    def guards(self, message: str, lines: dict[int, str]) -> Iterator[Failure]:
        """The guards on the dims that PyTorch's message names, less those that only repeat an earlier break."""
        violated = match[1].split(", ") if (match := _VIOLATED.search(message)) else []
        sizes = [size for size in self._env.var_to_sources if self._torch_name(size) in violated]
        blamed = {name for size in sizes for name in self._spelled(size).names}
        earlier: list[Node] = []
        for position, guard in enumerate(self._env.guards):
            if (claim := self._claim(guard.expr)) and blamed.intersection(claim.names):
                ranges = self._ranges(guard.expr.free_symbols)
                line = guard.sloc.maybe_user_loc or lines.get(position, "")
                if failure := self._failure(claim, ranges, earlier, line.strip()):
                    yield failure
                    earlier += [*ranges, claim]

    def branch(self, undecided: Any, line: str) -> list[Failure]:
        """A branch on data, which can be traced only if it always goes one way."""
        symbols, claim = frozenset(undecided.free_symbols), self._claim(undecided)
        if claim is None or not premises.are_plain_integers(self._env, symbols):
            return []
        facts = filter(None, map(self._claim, premises.checked_exprs(self._env, symbols)))
        failure = self._failure(claim, [*self._ranges(symbols), *facts], [], line)
        return [failure] if failure else []

    def _failure(self, claim: Node, known: list[Node], earlier: list[Node], line: str) -> Failure | None:
        sizes = self._small_sizes(claim.names, [show(fact) for fact in (*known, *earlier, negation(claim))])
        if not sizes:
            return None
        advice = self._prover.ask("suggest", [show(fact) for fact in known], claim=show(claim))
        suggestions = [tuple(suggestion["facts"]) for suggestion in advice.get("suggestions", [])]
        return Failure(show(claim), sizes, tuple(suggestions[:_MOST_SUGGESTIONS]), line)

    def _small_sizes(self, names: tuple[str, ...], given: list[str]) -> dict[str, int]:
        """The least sizes that satisfy `given`, name by name. Empty tensors say least, so they are a last resort."""
        for limit in ">= 1", ">= 0", "<= 0":
            sizes: dict[str, int] = {}
            for name in sorted(names):
                facts = [*given, *(f"{show_name(other)} == {size}" for other, size in sizes.items())]
                bounds = self._prover.ask("bounds", [*facts, f"{show_name(name)} {limit}"], expr=show_name(name))
                if not bounds.get("exact"):
                    break
                sizes[name] = bounds["max" if limit == "<= 0" else "min"]
            else:
                return sizes
        return {}

    def _ranges(self, symbols: Iterable[sympy.Symbol]) -> list[Node]:
        return [within(self._spelled(s), *premises.checked_range(self._env, s)) for s in sorted(symbols, key=str)]

    def _claim(self, expr: Any) -> Node | None:
        translation = translate(expr)
        if translation is None or not translation.tree.is_claim:
            return None
        return substitute(translation.tree, {s.name: self._spelled(s) for s in translation.symbols})

    def _spelled(self, size: sympy.Symbol) -> Node:
        """A Dim's name, a derived Dim's formula such as `2*k + 1`, or else the input and axis."""
        name = self._torch_name(size)
        if name in self._env.source_name_to_debug_name.values():
            return Parser().expression(re.sub(r"[^\W\d]\w*", r"`\g<0>`", name))
        return symbol(_INPUT.sub(r"\1", name).replace(".size()", ".shape").replace("`", "'"))

    def _torch_name(self, size: sympy.Symbol) -> str:
        sources = self._env.var_to_sources.get(size)
        return str(self._env._debug_name(sources[0]) if sources else size.name)
