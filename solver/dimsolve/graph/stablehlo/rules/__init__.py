"""Shape rules by family. Their side conditions are the constraints of the StableHLO spec."""

from dimsolve.graph.stablehlo.rules import (
    collectives,
    control_flow,
    custom_calls,
    elementwise,
    indexing,
    layout,
    linear,
    reductions,
)

__all__ = ["collectives", "control_flow", "custom_calls", "elementwise", "indexing", "layout", "linear", "reductions"]
