"""Shapes, requirements and costs of ONNX models. Needs the extra `dimsolve[onnx]`."""

from dimsolve.graph import rules as _rules  # noqa: F401  (registers the standard ops)
from dimsolve.graph.api import infer
from dimsolve.graph.node import Node, rule
from dimsolve.graph.result import Inference
from dimsolve.graph.values import Tensor

__all__ = ["Inference", "Node", "Tensor", "infer", "rule"]
