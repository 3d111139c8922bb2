"""Element types, under NumPy's names."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, helper

NAMES: dict[int, str] = {
    code: "string" if code == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(code).name
    for code in helper.get_all_tensor_dtypes()
}
SCHEMA_NAMES = {f"tensor({TensorProto.DataType.Name(code).lower()})": name for code, name in NAMES.items()}
CODES = {name: code for code, name in NAMES.items()}

INTEGER_RANGES: dict[str | None, tuple[int, int]] = {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max))
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
}
# The float types whose values are tracked, with the largest integer below which they hold every integer.
EXACT_UP_TO: dict[str | None, int] = {"float32": 2**24, "float64": 2**53}

_PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}
BITS: dict[str | None, int] = {
    name: _PACKED_BITS.get(name.partition("_")[0]) or 8 * helper.tensor_dtype_to_np_dtype(code).itemsize
    for code, name in NAMES.items()
    if code != TensorProto.STRING
}
