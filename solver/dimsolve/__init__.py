"""dimsolve: a symbolic shape-constraint solver for ML compilers."""

from dimsolve.context import Context, join
from dimsolve.errors import Conflict, DefaultRangeWarning, DimsolveError, InvalidInput
from dimsolve.limits import Limits
from dimsolve.results import Accepted, Bounds, InputRange, Reason, Resolved, Stride, Substitution, Verdict
from dimsolve.tensors.results import (
    Binding,
    Case,
    Cases,
    Description,
    Guards,
    Shaped,
    Suggestion,
    Suggestions,
    TensorShape,
    Values,
)

__all__ = [
    "Accepted",
    "Binding",
    "Bounds",
    "Case",
    "Cases",
    "Conflict",
    "Context",
    "DefaultRangeWarning",
    "Description",
    "DimsolveError",
    "Guards",
    "InputRange",
    "InvalidInput",
    "Limits",
    "Reason",
    "Resolved",
    "Shaped",
    "Stride",
    "Substitution",
    "Suggestion",
    "Suggestions",
    "TensorShape",
    "Values",
    "Verdict",
    "join",
]
