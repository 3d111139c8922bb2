"""Choosing the reader for a model. Each is imported only when it is needed."""

from __future__ import annotations

import importlib.util
import os
from typing import TYPE_CHECKING, TypeAlias

from dimsolve.errors import DimsolveError, InvalidInput
from dimsolve.graph.shapes.model import Model

if TYPE_CHECKING:
    from onnx import ModelProto

ModelSource: TypeAlias = "ModelProto | bytes | str | os.PathLike[str]"


def read_model(source: ModelSource, constant_initializers: bool = False) -> Model:
    if importlib.util.find_spec("onnx") is None:
        raise DimsolveError("reading an ONNX model needs the extra dimsolve[onnx]: pip install onnx")
    from dimsolve.graph.onnx.files import load
    from dimsolve.graph.onnx.reader import OnnxModel

    return OnnxModel(load(source), constant_initializers)


def onnx_proto(model: Model) -> ModelProto:
    """For the results that only an ONNX model has."""
    proto: ModelProto | None = getattr(model, "proto", None)
    if proto is None:
        raise InvalidInput("only an ONNX model can be written back as one")
    return proto
