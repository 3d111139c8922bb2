"""dimsolve: a symbolic shape-constraint solver for ML compilers."""

from dimsolve.context import Context
from dimsolve.errors import Conflict, DimsolveError, InvalidInput
from dimsolve.limits import Limits
from dimsolve.results import Accepted, Bounds, InputRange, Reason, Resolved, Stride, Substitution, Verdict

__all__ = [
    "Accepted",
    "Bounds",
    "Conflict",
    "Context",
    "DimsolveError",
    "InputRange",
    "InvalidInput",
    "Limits",
    "Reason",
    "Resolved",
    "Stride",
    "Substitution",
    "Verdict",
]
