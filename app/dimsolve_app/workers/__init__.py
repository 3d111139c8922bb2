"""Processes for work that may overrun its time or its memory, and so must be killable."""
