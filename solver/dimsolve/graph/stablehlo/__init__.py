"""StableHLO: a reader over jaxlib's MLIR bindings, and shape rules by family."""

from dimsolve.graph.stablehlo import rules as rules  # importing them registers them
from dimsolve.graph.stablehlo.reader import StablehloModel

__all__ = ["StablehloModel"]
