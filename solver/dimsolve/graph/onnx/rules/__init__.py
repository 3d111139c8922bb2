"""The shape rules of the standard ONNX domain, by family. Importing a module registers its rules."""

from dimsolve.graph.onnx.rules import (  # noqa: F401
    attention,
    control,
    convolution,
    creation,
    elementwise,
    indexing,
    joining,
    layout,
    linear,
    normalization,
    quantization,
    reductions,
    resampling,
    selection,
    sequences,
    signal,
    slicing,
)
