"""A model without the nodes that inference proves needless."""

from dimsolve.graph.onnx.simplify.rounds import Simplification, simplified

__all__ = ["Simplification", "simplified"]
