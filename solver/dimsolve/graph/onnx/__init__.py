"""ONNX: the reader, the rules by family, and the writer. Importing this registers the rules."""

from dimsolve.graph.onnx import contrib, rules  # noqa: F401
