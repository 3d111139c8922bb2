"""The shape rules of the standard ONNX domain, by family. Importing a module registers its rules."""

from dimsolve.graph.onnx.rules import (  # noqa: F401
    attention,
    branches,
    convolution,
    creation,
    elementwise,
    indexing,
    joining,
    layout,
    linear,
    loops,
    normalization,
    quantization,
    reductions,
    resampling,
    selection,
    sequences,
    signal,
    slicing,
)
