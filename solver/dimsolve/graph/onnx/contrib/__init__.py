"""Shape rules for the ops outside ONNX's default domain, by family. Importing a module registers its rules.

They follow onnxruntime's schemas and, where those are silent, its kernels.
"""

from dimsolve.graph.onnx.contrib import (  # noqa: F401
    attention,
    cached_attention,
    classical,
    convolution,
    elementwise,
    generation,
    linear,
    normalization,
    packed,
    tensors,
)
