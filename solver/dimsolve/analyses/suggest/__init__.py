"""`suggest`: simple facts that make a claim hold."""

from dimsolve.analyses.suggest.suggestions import suggest

__all__ = ["suggest"]
