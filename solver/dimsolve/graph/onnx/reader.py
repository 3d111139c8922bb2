"""An ONNX model behind the interface that every format has."""

from __future__ import annotations

from onnx import ModelProto

from dimsolve.graph.core.graph import Graph
from dimsolve.graph.core.values import Value
from dimsolve.graph.onnx.engine import Frame
from dimsolve.graph.onnx.inputs import read_inputs
from dimsolve.graph.shapes.model import Progress
from dimsolve.graph.shapes.sizes import Sizes


class OnnxModel:
    def __init__(self, proto: ModelProto) -> None:
        self.proto = proto
        self.name = str(proto.graph.name)

    def read_inputs(self, sizes: Sizes) -> dict[str, Value]:
        return read_inputs(self.proto.graph, sizes)

    def run(self, inputs: dict[str, Value], sizes: Sizes, progress: Progress | None) -> Graph:
        frame = Frame.of_model(self.proto, sizes)
        frame.run_graph(self.proto.graph, inputs, progress)
        return frame
