"""Questions that take many solver calls, and what turns a context into code or data."""
