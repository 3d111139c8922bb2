"""Answers and errors as a person reads them: the answer on the first line, and its grounds below."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping

from dimsolve import Bounds, Fits, InvalidInput, Region, Resolved, Verdict
from dimsolve.expr.syntax.printer import show_name

_WHY_UNKNOWN = {
    "effort": "the effort ran out; try a larger --effort",
    "deadline": "the time ran out",
    "undefined": "it is undefined at every size, as a division by zero is",
    "unreachable": "the loops never run",
    "inconsistent": "no sizes satisfy all the given facts",
}
_REACH = 40  # characters shown on each side of an error


def in_words(result: Verdict | Resolved | Bounds | Region, asked: str) -> str:
    if isinstance(result, Verdict):
        answer, grounds = result.verdict, list(_grounds(result))
        return _laid_out(answer, grounds, result)
    if isinstance(result, Resolved):
        return _laid_out(result.expr, [], result)
    loose = [] if result.exact else ["not exact: the true range may be narrower"]
    return _laid_out(_interval(result, " ".join(asked.split())), loose, result)


def _laid_out(answer: str, notes: list[str], result: Verdict | Resolved | Bounds | Region) -> str:
    if result.requires and not (isinstance(result, Verdict) and result.verdict == "unknown"):
        needed = [f"({claim})" if " or " in claim and len(result.requires) > 1 else claim for claim in result.requires]
        answer += f", provided that {' and '.join(needed)}"
    if not result.verified:
        notes = [*notes, "not verified: the given facts may contradict each other; try a larger --effort"]
    return "\n  ".join([answer, *notes])


def _grounds(verdict: Verdict) -> Iterator[str]:
    if verdict.reason:
        yield _WHY_UNKNOWN[verdict.reason]
    causes = [" ".join(reason.fact.split()) for reason in verdict.because or ()]
    for index, cause in enumerate([*causes, *(f"{default} (the default range)" for default in verdict.defaults)]):
        yield f"{'    and' if index else 'because'} {cause}"
    if isinstance(verdict, Fits) and verdict.at is not None:
        yield from _overflow(verdict)
        return
    if verdict.example:
        yield f"true at  {_sizes(verdict.example)}"
    if verdict.counterexample:
        yield f"false at {_sizes(verdict.counterexample)}"


def _overflow(fits: Fits) -> Iterator[str]:
    yield f"{fits.at} can overflow" + (f", as at {_sizes(fits.counterexample)}" if fits.counterexample else "")
    for suggestion in fits.suggestions or ():
        yield f"fits if {' and '.join(f'({fact})' if ' or ' in fact else fact for fact in suggestion.facts)}"


def _sizes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{show_name(name)} = {size}" for name, size in sizes.items())


def _interval(bounds: Bounds | Region, expr: str) -> str:
    if bounds.min is None and bounds.max is None:
        return f"{expr} is unbounded" if bounds.exact else f"{expr} has no known bound"
    if bounds.min == bounds.max:
        return f"{expr} == {bounds.min}"
    if bounds.max is None:
        return f"{expr} >= {bounds.min}"
    return f"{expr} <= {bounds.max}" if bounds.min is None else f"{bounds.min} <= {expr} <= {bounds.max}"


def located(error: InvalidInput, text: str) -> str:
    """The error's message, then the text around its column with a caret under the place."""
    if error.column is None:
        return str(error)
    at = error.column - 1
    before = ("..." if at > _REACH else "") + _on_one_line(text[max(at - _REACH, 0) : at])
    after = _on_one_line(text[at : at + _REACH]) + ("..." if len(text) > at + _REACH else "")
    return f"{error}\n  {before}{after}\n  {' ' * _width(before)}^"


def _on_one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _width(text: str) -> int:
    """Terminal cells: two for an East Asian character, none for a combining mark."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
