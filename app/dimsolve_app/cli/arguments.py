"""What several commands' parsers share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def integer_from(least: int, greatest: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not least <= int(text) <= greatest:
            raise argparse.ArgumentTypeError(f"must be from {least} to {greatest}")
        return int(text)

    return integer


def integer_or_none(text: str) -> int | None:
    try:
        return None if text.lower() in ("none", "null") else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be an integer or 'none', not {text!r}") from None
