"""Text to tokens. Columns are worked out only when there is an error to report."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from dimsolve.errors import InvalidInput

END = ""
SIGN = "sign -"  # a minus that subtracts from nothing, where that is to be told apart
LONG = 120  # characters; a longer text was printed by a machine, and repeats itself

_SPELLED = {
    "&&": "and", "∧": "and", "||": "or", "∨": "or", "¬": "!", "AND": "and", "OR": "or", "NOT": "not",
    "=": "==", "≠": "!=", "≤": "<=", "≥": ">=", "⩽": "<=", "⩾": ">=", "^": "**", "^ ": "**",
    "×": "*", "·": "*", "⋅": "*", "∗": "*", "−": "-", "–": "-", "÷": "/",
    "（": "(", "）": ")", "，": ",", "＋": "+", "－": "-", "＊": "*", "％": "%", "＜": "<", "＞": ">", "＝": "==",
}  # fmt: skip
_SPELLINGS = frozenset(_SPELLED)
_XOR = {"^ ": "^"}
_AS_WORDS = {"&": "and", "|": "or", "!": "not", "¬": "not"}
INFINITIES = ("int_oo", "math.inf", "sympy.oo")
_FIRST_RELEASE = _AS_WORDS | {"~": "not"} | {name: f"`{name}`" for name in INFINITIES}

_BLANK = r"\s\ufeff\u200b\u2060"
_SIGNS = "".join(sign for sign in _SPELLED if not sign.isascii())
_OPERATOR = r"\*\*|//|<<|>>|[=!<>]="
# A name goes on through any non-ASCII character that is not a sign, as `\w` leaves out the vowel marks of many scripts.
_MORE_NAME = rf"\w|\.(?!to\()|[^\x00-\x7f{_BLANK}{_SIGNS}]"
_KEY = r"""\[(?:-?[0-9]+|'[^'`]*'|"[^"`]*")\]"""
_GETTERS = ("size", "stride", "storage_offset", "numel", "dim", "item", "__int__", "program_id", "num_programs")
_GETTER = "(?:" + "|".join(rf"(?<=\.{name})" for name in _GETTERS) + r")\((?:-?[0-9]+)?\)"
_TOKEN = re.compile(
    rf"[()+\-%,]|in(?=\[)|[^\W\d](?:{_MORE_NAME})*+(?:(?:{_KEY}|{_GETTER})(?:(?=\.)(?:{_MORE_NAME})++)?)*+"
    r"|[0-9][0-9_]*(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?|\.[0-9]+|\.to(?=\()"
    rf"""|{_OPERATOR}|&&|\|\||(?<= )\^ |`[^`]*`|"[^"]*"|'[^']*'|[^{_BLANK}]"""
)
_UNCOMMON = re.compile(r"[^\w ()+\-*/%,<>=!]", re.ASCII)
# Signs that the text is TVM's or PyTorch's, which write xor as `a ^ b`. Nobody writes a first power.
_PRINTS_XOR = re.compile(r"\b(?:T|tl|torch|math)\.\w+\(|\w\[|<<|>>|~|(?<![&|])[&|] -?[0-9]+ *(?:\)|$)| \^ 1\b(?!\.)")
# People space out a small power or `2 ^ 31`. `lane ^ 16` is more likely a swizzle.
_XOR_OR_POWER = re.compile(r"(?:\b[^\W\d]\w*+|[)`]) (\^) (?![234]\b)[0-9]")
_AFFINE = re.compile(r"((?:#\w+\s*=\s*)?\baffine_(map|set)\s*<\s*\([\w\s,]*\)\s*(?:\[[\w\s,]*\]\s*)?(?:->|:)\s*)")
_AFFINE_END = re.compile(r"\)\s*>(?!=)")


def split_at_spaces(text: str) -> list[str] | None:
    """A guess at the tokens that is several times cheaper. Where it is wrong, as for `a<b`, it does not parse."""
    if _UNCOMMON.search(text) or "**" in text:
        return None
    spaced = text.replace("(", " ( ").replace(")", " ) ").replace(",", " , ").replace("*", " * ")
    tokens = spaced.replace("-", " - ").replace("+", " + ").replace("//", " // ").replace("%", " % ").split()
    tokens.append(END)
    return tokens


def tokenize(text: str) -> list[str]:
    """The tokens in their canonical spelling, then `END`."""
    tokens = [*_TOKEN.findall(text), END]
    if _SPELLINGS.isdisjoint(tokens):
        return tokens
    is_xor = _PRINTS_XOR.search(text)
    if not is_xor and "^ " in tokens and (doubt := _XOR_OR_POWER.search(text)):
        detail = "this '^' could be a power or xor; write a**8 or bitwise_xor(a, 8)"
        raise InvalidInput(detail, "ambiguous_operator", doubt.start(1) + 1)
    return _respelled(tokens, _XOR if is_xor else {})


def other_readings(text: str, refusal: str, as_first_released: bool) -> Iterator[tuple[list[str], bool]]:
    """Tokens to try for a text that makes no sense as Python, each with whether it is the first release's reading."""
    tokens = [*_TOKEN.findall(text), END]
    if refusal == "type_mismatch" and "^ " in tokens:  # between claims; `2 ^ n` is no xor just for being no power
        yield _respelled(tokens, _XOR), False
    if refusal != "ambiguous_operator" and not _AS_WORDS.keys().isdisjoint(tokens):
        yield _respelled(tokens, _AS_WORDS), False
    if as_first_released:
        yield _respelled(tokens, _FIRST_RELEASE), True


def with_signs_marked(tokens: list[str]) -> list[str]:
    opens = {"(", ",", "+", "-", "*", "//", "%", "floordiv", "ceildiv", "mod", "else", "<", "<=", ">", ">=", "==", "!="}
    return [SIGN if token == "-" and before in opens else token for before, token in itertools.pairwise(["(", *tokens])]


def _respelled(tokens: list[str], special: dict[str, str]) -> list[str]:
    spelled = _SPELLED | special
    return [spelled.get(token, token) for token in tokens]


def without_affine_headers(text: str) -> str:
    """MLIR's `affine_map<(d0)[s0] -> (e)>` as `(e)`, and an `affine_set` as `And(...)`, with the columns kept."""
    first, *rest = _AFFINE.split(text)
    maps = [
        ("And" if kind == "set" else "").rjust(len(header))
        + _AFFINE_END.sub(lambda end: ")".ljust(len(end[0])), body, 1)
        for header, kind, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True)
    ]
    return first + "".join(maps)


def column_of(text: str, index: int) -> int:
    """Where the token at `index` starts, counting from 1."""
    match = next(itertools.islice(_TOKEN.finditer(text), index, None), None)
    return (match.start() if match else len(text.rstrip())) + 1


def closing_parentheses(tokens: list[str], deepest: int) -> dict[int, int]:
    """The index of the `)` for each `(` that has one. Empty if they are nested past `deepest`."""
    closing: dict[int, int] = {}
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token == "(":
            opened.append(index)
            if len(opened) > deepest:
                return {}
        elif token == ")" and opened:
            closing[opened.pop()] = index
    return closing
