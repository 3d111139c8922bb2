"""Score inference on the onnx package's own node test cases, with every input dim made a symbol.

    python -m benchmarks.graph_nodes [--verbose]

Inputs whose elements set a shape (a Reshape's target, axes, pads) become constants. A case is exact if every dim
of every output is a formula that gives the expected size, and wrong if any stated dim, rank or dtype is not the
expected one or `requires` refuses the case's sizes.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from benchmarks.graph_truth import admits, value_of
from dimsolve import DimsolveError
from dimsolve.graph import infer

DATA_DEPENDENT = {
    "Compress", "ImageDecoder", "NonMaxSuppression", "NonZero", "StringNormalizer", "StringSplit", "Unique",
}  # fmt: skip
_MOST_PARAMETERS = 10
_FLOAT_PARAMETERS = {"Resize": (1, 2), "Upsample": (1,), "Range": (0, 1, 2), "OneHot": (1,)}


def _as_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _sets_shapes(case: Any, position: int, array: Any) -> bool:
    if not isinstance(array, np.ndarray | np.generic) or array.ndim > 1 or array.size > _MOST_PARAMETERS:
        return False
    if array.dtype.kind in "ib":
        return array.dtype.itemsize != 1 or array.ndim == 0
    return any(position in at for op, at in _FLOAT_PARAMETERS.items() if case.name.startswith(f"test_{op.lower()}"))


def symbolic(case: Any) -> tuple[onnx.ModelProto, dict[str, int]]:
    """The case's model with symbolic inputs and undeclared outputs, and the sizes that the symbols have in it."""
    model, sizes = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    for position, (value, data) in enumerate(zip(model.graph.input, case.data_sets[0][0], strict=False)):
        array = _as_array(data)
        if not value.type.HasField("tensor_type"):
            continue
        if _sets_shapes(case, position, array):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), value.name))
            continue
        for axis, (dim, size) in enumerate(zip(value.type.tensor_type.shape.dim, np.shape(array), strict=False)):
            dim.dim_param = f"d{position}_{axis}"
            sizes[dim.dim_param] = size
    for output in model.graph.output:
        output.ClearField("type")
    return model, sizes


def judge(case: Any) -> tuple[str, str]:
    """`exact`, `opaque` or `wrong`, and why."""
    model, sizes = symbolic(case)
    try:
        document = infer(model, constant_initializers=True).to_dict()
    except DimsolveError as error:
        return "wrong", str(error)
    for value, data in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if isinstance(data, list):
            sizes[f"{value.name}.length"] = len(data)
    document["requires"] = [each for each in document["requires"] if _decidable(each["fact"], sizes)]
    if not admits(document, sizes):
        refuses = admits(document, sizes, only_assumed=True)
        return "wrong" if refuses else "opaque", f"requires {document['requires']} at {sizes}"
    outcomes = [
        _judge_output(document["tensors"][output.name], _as_array(data), sizes)
        for output, data in zip(model.graph.output, case.data_sets[0][1], strict=True)
    ]
    return max(outcomes, key=lambda outcome: ("exact", "opaque", "wrong").index(outcome[0]))


def _decidable(fact: str, sizes: dict[str, int]) -> bool:
    return value_of(f"select({fact}, 1, 0)", sizes) is not None


def _judge_output(inferred: dict[str, Any], expected: Any, sizes: dict[str, int]) -> tuple[str, str]:
    if expected is None or isinstance(expected, list):
        return "exact" if inferred["shape"] is None else "wrong", "not a tensor"
    said = f"{inferred} at {sizes}, really {expected.dtype} {expected.shape}"
    if inferred["shape"] is None:
        return "opaque", said
    dims = [value_of(dim, sizes) for dim in inferred["shape"]]
    dtype = "string" if expected.dtype.kind in "OUS" else expected.dtype.name
    if len(dims) != expected.ndim or inferred["dtype"] not in (None, dtype):
        return "wrong", said
    if any(dim not in (None, real) for dim, real in zip(dims, expected.shape, strict=True)):
        return "wrong", said
    return "opaque" if None in dims else "exact", said


def cases() -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
        return collect_testcases(None)


def sweep(selected: list[Any]) -> dict[str, dict[str, str]]:
    """The cases by outcome. One whose shape depends on its data, or with no tensor output, counts only if wrong."""
    outcomes: dict[str, dict[str, str]] = defaultdict(dict)
    for case in selected:
        outcome, why = judge(case)
        from_data = any(node.op_type in DATA_DEPENDENT for node in case.model.graph.node)
        has_shape = any(output.type.HasField("tensor_type") for output in case.model.graph.output)
        outcomes["not counted" if outcome != "wrong" and (from_data or not has_shape) else outcome][case.name] = why
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verbose", action="store_true", help="also list the cases left opaque")
    args = parser.parse_args()
    outcomes = sweep(cases())
    for outcome in ("opaque", "wrong") if args.verbose else ("wrong",):
        for name, why in outcomes[outcome].items():
            print(f"{outcome}: {name}: {why}")
    exact, opaque, wrong = (len(outcomes[outcome]) for outcome in ("exact", "opaque", "wrong"))
    counted = exact + opaque + wrong
    print(
        f"{exact} of {counted} exact ({exact / counted:.1%}), {wrong} wrong; {len(outcomes['not counted'])} not counted"
    )
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
