"""Nodes and time of `to_onnx(simplify=True)` beside onnxslim, and whether each result computes the same.

    python -m benchmarks.graph_simplify [FOLDER]

Times are CPU seconds on a loaded model, inference included. Nodes are counted in subgraphs too, without `Constant`s.
"""

from __future__ import annotations

import argparse
import random
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from benchmarks.graph_truth import Runtime, admits
from dimsolve.graph import infer
from dimsolve.graph.onnx.simplify.structure import all_nodes

MODELS = Path(__file__).parent / "models"
Sizes = Mapping[str, int]


def nodes(model: onnx.ModelProto) -> int:
    return sum(node.op_type != "Constant" for node in all_nodes(model.graph))


def session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def agreement(
    original: onnx.ModelProto, other: onnx.ModelProto, trials: Sequence[Sizes], rtol: float = 0
) -> list[bool]:
    """For each size at which the original runs, whether the other gives the same outputs."""
    before, after, verdicts = session(original), session(other), []
    for sizes in trials:
        feed = Runtime(original).feed(sizes)
        if (expected := _outputs(before, feed)) is not None:
            found = _outputs(after, feed)
            verdicts.append(found is not None and all(_same(*pair, rtol) for pair in zip(expected, found, strict=True)))
    return verdicts


def _outputs(runner: onnxruntime.InferenceSession, feed: Mapping[str, np.ndarray]) -> list[np.ndarray] | None:
    try:
        return list(map(np.asarray, runner.run(None, feed)))
    except Exception:  # onnxruntime's exceptions share no narrower base
        return None


def _same(left: np.ndarray, right: np.ndarray, rtol: float) -> bool:
    alike = (left.shape, left.dtype) == (right.shape, right.dtype)
    return alike and np.allclose(left, right, rtol, rtol / 10, equal_nan=True)


def admitted_sizes(model: onnx.ModelProto, count: int = 6) -> list[Sizes]:
    document, draw = infer(model).to_dict(), random.Random(0)
    choices = (0, 1, 2, 3, 5, 7, 32, 45, 64, 401, 1000)
    trials = ({name: draw.choice(choices) for name in document["input_symbols"]} for _ in range(2000))
    small = (sizes for sizes in trials if np.prod([size or 1 for size in sizes.values()]) <= 20_000)
    return [sizes for sizes in small if admits(document, sizes)][:count]


def table(folder: Path = MODELS) -> str:
    import onnxslim

    tools: list[Callable[[onnx.ModelProto], onnx.ModelProto]] = [
        lambda model: infer(model).to_onnx(simplify=True),
        onnxslim.slim,
    ]
    rows = []
    for path in sorted(folder.glob("*.onnx")):
        original = onnx.load(path)
        row, trials = [path.stem, nodes(original)], admitted_sizes(original)
        for tool in tools:
            model, start = onnx.load(path), time.process_time()
            simpler, seconds = tool(model), time.process_time() - start
            row += [nodes(simpler), seconds, agreement(original, simpler, trials, rtol=1e-3).count(False)]
        rows.append(row)
    rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    head = ["model", "nodes", *(cell for tool in ("dimsolve", "onnxslim") for cell in (tool, "s", "sizes that differ"))]
    cells = [[f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=MODELS)
    print(table(parser.parse_args().folder))
