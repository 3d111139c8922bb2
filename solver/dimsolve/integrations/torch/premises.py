"""What a proof may rest on. Whatever is returned here is checked before the compiled code's result is used.

A guard that dimsolve proves is never recorded, so nothing checks it afterwards. That is safe only while its
premises are checked in every place where the guard would have been.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy
import torch
from torch._guards import CompileContext
from torch.fx.experimental.symbolic_shapes import ShapeEnv, StrictMinMaxConstraint

from dimsolve.expr.syntax.printer import show_name
from dimsolve.integrations.torch.translate import translate

Symbols = frozenset[sympy.Symbol]
_ASSUMED_MIN = 2  # PyTorch traces as if no size were 0 or 1


class Range(NamedTuple):
    low: int | None
    high: int | None

    def claims(self, symbol: sympy.Symbol) -> Iterator[str]:
        subject = show_name(symbol.name)
        if self.low is not None:
            yield f"{subject} >= {self.low}"
        if self.high is not None:
            yield f"{subject} <= {self.high}"


# Kept beyond the block, so that a later block can go on with the same exported program.
_declared: weakref.WeakKeyDictionary[ShapeEnv, dict[sympy.Symbol, Range]] = weakref.WeakKeyDictionary()


def note_new_symbol(env: ShapeEnv, symbol: sympy.Symbol, constraint: object) -> None:
    """Remember the sizes that an input may have, before any guard narrows them."""
    declared = _range(env.var_to_range[symbol])
    if declared.low == _ASSUMED_MIN and not _checks_assumed_min():
        stated = _range(constraint.vr).low if isinstance(constraint, StrictMinMaxConstraint) else None
        declared = declared._replace(low=max(stated or 0, 0))
    _declared.setdefault(env, {})[symbol] = declared


def _checks_assumed_min() -> bool:
    """torch.compile checks `size >= 2` and compiles again. An exported or traced program just runs at 0 and 1."""
    return CompileContext.current_compile_id() is not None and not torch.compiler.is_exporting()


def are_plain_integers(env: ShapeEnv, symbols: Symbols) -> bool:
    """A jagged tensor's size is a symbol with no range, and does not obey integer arithmetic."""
    return all(symbol in env.var_to_range for symbol in symbols)


def ranges(env: ShapeEnv, symbols: Symbols) -> tuple[str, ...]:
    return tuple(claim for symbol in _in_order(symbols) for claim in checked_range(env, symbol).claims(symbol))


def checked_range(env: ShapeEnv, symbol: sympy.Symbol) -> Range:
    """An input size's range as it was declared, or a data-dependent size's as it is asserted at run time.

    PyTorch narrows an input's range by the very guards in question, and by taking other sizes to be at least 2.
    Of an input from outside any block, only the sign is sure.
    """
    if symbol not in env.backed_var_to_val:
        return _range(env.var_to_range[symbol])
    return _declared.get(env, {}).get(symbol, Range(0 if symbol.is_nonnegative else None, None))


def facts(env: ShapeEnv, symbols: Symbols) -> tuple[str, ...]:
    return tuple(fact.text for fact in map(translate, checked_exprs(env, symbols)) if fact)


def checked_exprs(env: ShapeEnv, symbols: Symbols) -> list[Any]:
    """The recorded guards and runtime asserts that mention no symbol but these.

    One with a further symbol may go unchecked where these are in use: the on-disk caches keep only the guards
    over a graph's own inputs, and a runtime assert runs only in the `torch.cond` branch that binds its symbols.
    """
    guards = [] if _has_ignored_guards(env) else [guard.expr for guard in env.guards if not guard.size_oblivious]
    asserts = [check.expr for key in (None, *_in_order(symbols)) for check in env.deferred_runtime_asserts.get(key, ())]
    return [expr for expr in guards + asserts if _is_within(expr, symbols)]


def _is_within(expr: Any, symbols: Symbols) -> bool:
    translation = translate(expr)
    return translation is not None and translation.symbols <= symbols


def _has_ignored_guards(env: ShapeEnv) -> bool:
    """A frozen ShapeEnv still records guards, but its checks are already written."""
    return bool(env.counter["ignored_backward_guard"])


def _in_order(symbols: Symbols) -> list[sympy.Symbol]:
    return sorted(symbols, key=lambda symbol: symbol.name)


def _range(values: Any) -> Range:
    return Range(*(int(end) if isinstance(end, sympy.Integer) else None for end in (values.lower, values.upper)))
