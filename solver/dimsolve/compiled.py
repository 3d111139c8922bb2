"""Finds the compiled copy of the core, which `hatch_build.py` makes from the same source.

The copy is used only while it matches that source, so an edit takes effect at once, uncompiled.
"""

from __future__ import annotations

import os
import zlib
from importlib.machinery import EXTENSION_SUFFIXES

CORE = ("expr", "store", "decide")
SOURCE = os.path.dirname(__file__)
COPY = os.path.join(SOURCE, ".compiled")


def is_wanted() -> bool:
    return os.environ.get("DIMSOLVE_COMPILE") != "0"


def stamp() -> str:
    """The name of the file that marks a copy as made from this source, for this interpreter."""
    checksum = zlib.crc32(EXTENSION_SUFFIXES[0].encode())
    for package in CORE:
        for folder, _, names in sorted(os.walk(os.path.join(SOURCE, package))):
            for name in sorted(name for name in names if name.endswith(".py") and name[0] != "."):
                with open(os.path.join(folder, name), "rb") as source:
                    checksum = zlib.crc32(source.read(), checksum)
    return f"built-from-{checksum:08x}"


def is_usable() -> bool:
    return is_wanted() and os.path.isdir(COPY) and os.path.exists(os.path.join(COPY, stamp()))
