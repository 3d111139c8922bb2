"""Keeping Python's cycle collector out of a pass over a graph."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A pass keeps nearly all that it allocates, so collecting frees nothing, and doubles a deep model's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
