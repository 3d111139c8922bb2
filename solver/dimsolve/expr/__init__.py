"""Expressions: syntax, printing, evaluation and the normal form. Nothing here knows a context."""
