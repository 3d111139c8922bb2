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

from dimsolve.expr.parser import Parser
from dimsolve.expr.printer import show, show_name
from dimsolve.expr.syntax import Node, negation, substitute, symbol, within
from dimsolve.integrations.torch import premises
from dimsolve.integrations.torch.prover import Prover
from dimsolve.integrations.torch.report import Failure
from dimsolve.integrations.torch.translate import translate

_MARK = "_dimsolve_origin"
_MOST_FAILURES = 5
_MOST_SUGGESTIONS = 3
_VIOLATED = re.compile(r"Constraints violated \((.*)\)!")
_INPUT = re.compile(r"L\['(\w+)'\]")
_NOT_USER_CODE = {"torch", "dimsolve", "sympy", *sys.stdlib_module_names}

# PyTorch keeps the user's line for a guard only under Dynamo. These are by position in `env.guards`.
_user_lines: weakref.WeakKeyDictionary[ShapeEnv, dict[int, str]] = weakref.WeakKeyDictionary()


class _Origin(NamedTuple):
    env: ShapeEnv
    undecided: Any  # the data-dependent expression, or None when a guard broke a Dim's range
    line: str

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()  # exceptions get pickled, and a ShapeEnv cannot be


def note_possible_guard(env: ShapeEnv) -> None:
    """A question stayed open. If a guard is recorded before the next such question, it comes from here."""
    _user_lines.setdefault(env, {})[len(env.guards)] = _user_line()


def mark(error: BaseException, env: ShapeEnv, undecided: Any = None) -> None:
    setattr(error, _MARK, _Origin(env, undecided, _user_line()))


def explain(error: BaseException | None, prover: Prover) -> list[Failure]:
    """The failures behind an error or the errors it wraps. The mark is used up, so each is given once."""
    while error is not None:
        if origin := vars(error).pop(_MARK, None):
            examiner = _Examiner(origin.env, prover)
            found = examiner.guards(str(error)) if origin.undecided is None else examiner.branch(origin)
            return list(itertools.islice(found, _MOST_FAILURES))
        error = error.__context__
    return []


def _user_line() -> str:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "torch").partition(".")[0] not in _NOT_USER_CODE:
            return f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
    return ""


class _Examiner:
    def __init__(self, env: ShapeEnv, prover: Prover) -> None:
        self._env = env
        self._prover = prover

    def guards(self, message: str) -> Iterator[Failure]:
        """The guards on the dims that PyTorch's message names, less those that only repeat an earlier break."""
        violated = match[1].split(", ") if (match := _VIOLATED.search(message)) else []
        earlier: list[Node] = []
        for position, guard in enumerate(self._env.guards):
            symbols = guard.expr.free_symbols
            if any(self._torch_name(s) in violated for s in symbols) and (claim := self._claim(guard.expr)):
                ranges = self._ranges(symbols, premises.declared_range)
                line = guard.sloc.maybe_user_loc or _user_lines.get(self._env, {}).get(position, "")
                if failure := self._failure(claim, ranges, earlier, line.strip()):
                    yield failure
                    earlier += [*ranges, claim]

    def branch(self, origin: _Origin) -> Iterator[Failure]:
        """A branch on data, which can be traced only if it always goes one way."""
        symbols = frozenset(origin.undecided.free_symbols)
        if premises.are_plain_integers(self._env, symbols) and (claim := self._claim(origin.undecided)):
            facts = filter(None, map(self._claim, premises.checked_exprs(self._env, symbols)))
            if failure := self._failure(claim, [*self._ranges(symbols, premises.checked_range), *facts], [], origin.line):
                yield failure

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

    def _ranges(self, symbols: Iterable[sympy.Symbol], range_of: Any) -> list[Node]:
        return [within(self._spelled(s), *range_of(self._env, s)) for s in sorted(symbols, key=str)]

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
