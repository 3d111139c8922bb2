"""Text to tokens. Columns are worked out only when there is an error to report."""

from __future__ import annotations

import itertools
import re

END = ""
_LONG = 120

_SPELLED = {
    "&&": "and", "&": "and", "∧": "and", "||": "or", "|": "or", "∨": "or", "!": "not", "~": "not", "¬": "not",
    "=": "==", "≠": "!=", "≤": "<=", "≥": ">=", "⩽": "<=", "⩾": ">=", "^": "**",
    "×": "*", "·": "*", "⋅": "*", "∗": "*", "−": "-", "–": "-", "÷": "/",
    "（": "(", "）": ")", "，": ",", "＋": "+", "－": "-", "＊": "*", "％": "%", "＜": "<", "＞": ">", "＝": "==",
    "AND": "and", "OR": "or", "NOT": "not",
}  # fmt: skip
_BLANK = r"\s\ufeff\u200b\u2060"
_SIGNS = "".join(sign for sign in _SPELLED if not sign.isascii())

# A name goes on through any non-ASCII character that is not a sign, as `\w` leaves out the vowel marks of many scripts.
_TOKEN = re.compile(
    rf"[()+\-%,]|[^\W\d](?:[\w.]+|[^\x00-\x7f{_BLANK}{_SIGNS}])*"
    r"|[0-9][0-9_]*(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|\.[0-9]+"
    rf"|\*\*|//|<<|>>|[=!<>]=|&&|\|\||`[^`]*`|[^{_BLANK}]"
)


def tokenize(text: str) -> list[str]:
    """The tokens in their canonical spelling, then `END`."""
    if len(text) > _LONG and "`" not in text and "**" not in text:
        # Long texts are printed by machines, with spaces round operators. Splitting is several times faster.
        pieces = text.replace("(", " ( ").replace(")", " ) ").replace(",", " , ").replace("*", " * ").split()
        if all(map(_TOKEN.fullmatch, set(pieces))):
            return _canonical(pieces)
    return _canonical(_TOKEN.findall(text))


def _canonical(tokens: list[str]) -> list[str]:
    if not _SPELLED.keys().isdisjoint(tokens):
        tokens = [_SPELLED.get(token, token) for token in tokens]
    tokens.append(END)
    return tokens


def column_of(text: str, index: int) -> int:
    """Where the token at `index` starts, counting from 1."""
    match = next(itertools.islice(_TOKEN.finditer(text), index, None), None)
    return (match.start() if match else len(text.rstrip())) + 1


def closing_parentheses(tokens: list[str], deepest: int) -> dict[int, int] | int:
    """The index of the `)` for each `(` that has one, or the index of the first `(` nested past `deepest`."""
    closing: dict[int, int] = {}
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token == "(":
            opened.append(index)
            if len(opened) > deepest:
                return index
        elif token == ")" and opened:
            closing[opened.pop()] = index
    return closing
