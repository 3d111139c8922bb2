"""ONNX's codes for element types, and NumPy's names for them."""

from __future__ import annotations

from onnx import TensorProto, helper

NAMES: dict[int, str] = {
    code: "string" if code == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(code).name
    for code in helper.get_all_tensor_dtypes()
}
SCHEMA_NAMES = {f"tensor({TensorProto.DataType.Name(code).lower()})": name for code, name in NAMES.items()}
CODES = {name: code for code, name in NAMES.items()}
