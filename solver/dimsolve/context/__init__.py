"""`Context`, the library's front door, and what the layers above it may do with one."""

from dimsolve.context.context import Context, begin_record, join, solver_of, working_context

__all__ = ["Context", "begin_record", "join", "solver_of", "working_context"]
