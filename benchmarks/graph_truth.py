"""What onnxruntime really produces for a model, and how inferred shapes compare with it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime

from dimsolve.expr.syntax import Parser
from dimsolve.expr.syntax.evaluate import evaluate, holds

Sizes = Mapping[str, int]
_PARSER = Parser()


def value_of(formula: int | str, sizes: Sizes) -> int | None:
    """A formula at these sizes, or None if it mentions another symbol."""
    tree = _PARSER.expression(formula)
    return evaluate(tree, sizes) if set(tree.names) <= set(sizes) else None


def admits(document: Mapping[str, Any], sizes: Sizes, only_assumed: bool = False) -> bool:
    facts = [each["fact"] for each in document["requires"] if each.get("assumed") or not only_assumed]
    return all(holds(_PARSER.claim(fact), sizes) for fact in facts)


class Runtime:
    """Runs a model with every tensor of its main graph as an output."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model

    @functools.cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        exposed = onnx.ModelProto()
        exposed.CopyFrom(self.model)
        del exposed.graph.output[:], exposed.graph.value_info[:]
        names = [name for node in exposed.graph.node for name in node.output if name]
        exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads, options.enable_mem_reuse = 4, 1, False
        return onnxruntime.InferenceSession(exposed.SerializeToString(), options)

    def feed(self, sizes: Sizes) -> dict[str, Any]:
        """Random floats, and integers that are valid as masks and as indices into any table of two rows."""
        random, arrays = np.random.default_rng(0), {}
        weights = {tensor.name for tensor in self.model.graph.initializer}
        for value in self.model.graph.input:
            kind = value.type.tensor_type
            shape = [value_of(dim.dim_param or dim.dim_value, sizes) for dim in kind.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
            if value.name not in weights:
                arrays[value.name] = np.array(random.normal(size=shape) if dtype.kind == "f" else np.ones(shape), dtype)
        return arrays

    def run(self, sizes: Sizes) -> dict[str, Any] | None:
        """Every tensor by name, or None if the model fails at these sizes."""
        session, feed = self._session, self.feed(sizes)
        try:
            results = session.run(None, feed)
        except Exception:  # onnxruntime's exceptions share no narrower base
            return None
        named = zip((output.name for output in session.get_outputs()), results, strict=True)
        return feed | {name: result for name, result in named if isinstance(result, np.ndarray)}


@dataclass
class Score:
    dynamic: int = 0  # dims that differ between the sizes tried
    exact: int = 0
    wrong: list[str] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)
    refused: list[Sizes] = field(default_factory=list)  # valid sizes that `requires` refuses
    admitted: list[Sizes] = field(default_factory=list)  # invalid sizes that it admits


def score(model: onnx.ModelProto, document: Mapping[str, Any], trials: Sequence[Sizes]) -> Score:
    runtime, result, runs = Runtime(model), Score(), []
    for sizes in trials:
        tensors = runtime.run(sizes)
        if tensors is None:
            result.admitted += [sizes] * admits(document, sizes)
        elif admits(document, sizes):
            runs.append((sizes, {name: (array.shape, array.dtype.name) for name, array in tensors.items()}))
        elif admits(document, sizes, only_assumed=True):
            result.refused.append(sizes)
    for name in runs[0][1] if runs else ():
        _score_tensor(result, name, document["tensors"][name], [(sizes, *real[name]) for sizes, real in runs])
    return result


def _score_tensor(result: Score, name: str, inferred: Mapping[str, Any], runs: list[Any]) -> None:
    shape, ranks = inferred["shape"], {len(real) for _, real, _ in runs}
    if inferred["dtype"] not in (None, runs[0][2]):
        result.wrong.append(f"{name}: {inferred['dtype']}, really {runs[0][2]}")
    if shape is not None and ranks != {len(shape)}:
        result.wrong.append(f"{name}: rank {len(shape)}, really {sorted(ranks)}")
        return
    for axis, column in enumerate(zip(*(real for _, real, _ in runs), strict=False)):
        varies = len(set(column)) > 1
        values = (None,) if shape is None else tuple(value_of(shape[axis], sizes) for sizes, _, _ in runs)
        result.dynamic += varies
        if None in values:
            result.opaque.append(f"{name}[{axis}]")
        elif values == column:
            result.exact += varies
        else:
            result.wrong.append(f"{name}[{axis}]: {shape[axis]} gives {values}, really {column}")
