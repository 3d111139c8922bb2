"""Element types and their widths."""

from __future__ import annotations

import difflib

from dimsolve.errors import InvalidInput

_NAMES_BY_BITS: dict[int | None, str] = {
    2: "int2 uint2",
    4: "int4 uint4 float4_e2m1fn",
    6: "float6_e2m3fn float6_e3m2fn",
    8: "bool int8 uint8 qint8 quint8 float4_e2m1fn_x2 float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz"
    " float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu",
    16: "int16 uint16 float16 bfloat16",
    32: "int32 uint32 qint32 float32 complex32",
    64: "int64 uint64 float64 complex64 datetime64 timedelta64",
    128: "float128 complex128",
    256: "complex256",
    None: "string object",
}
BITS = {name: bits for bits, names in _NAMES_BY_BITS.items() for name in names.split()}

_SYNONYMS = {
    "bool_": "bool", "byte": "int8", "ubyte": "uint8", "short": "int16", "ushort": "uint16", "intc": "int32",
    "uintc": "uint32", "longlong": "int64", "ulonglong": "uint64", "half": "float16", "single": "float32",
    "double": "float64", "csingle": "complex64", "cdouble": "complex128", "bf16": "bfloat16", "fp16": "float16",
    "fp32": "float32", "fp64": "float64", "f32": "float32", "f64": "float64", "i16": "int16", "i32": "int32",
    "i64": "int64", "u32": "uint32", "u64": "uint64",
    "str": "string", "str_": "string", "object_": "object",
}  # fmt: skip
# NumPy, PyTorch and MLIR give these different widths, and a guess would give wrong byte sizes.
_AMBIGUOUS = {
    "float": "float32 or float64", "int": "int32 or int64", "uint": "uint32 or uint64", "long": "int32 or int64",
    "complex": "complex64 or complex128", "i8": "int8 or int64", "f16": "float16 or float128",
}  # fmt: skip
_MODULES = ("torch", "np", "numpy", "jnp", "jax.numpy", "paddle", "tf", "tl", "ml_dtypes")


def integer_range(dtype: object) -> tuple[int, int]:
    """The least and greatest value of an integer type."""
    name = checked_dtype(dtype)
    bits = BITS[name] if name and name.startswith(("int", "uint")) else None
    if name is None or bits is None:
        raise InvalidInput(f"dtype must be an integer type such as 'int32', not {dtype!r}", "unknown_dtype")
    return (0, 2**bits - 1) if name[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def checked_dtype(dtype: object) -> str | None:
    """The NumPy-style name of `dtype`, which may be spelt `torch.float32` or `FP16`."""
    if dtype is None:
        return None
    if not isinstance(dtype, str):
        raise InvalidInput(f"dtype must be a name such as 'float32', not {type(dtype).__name__}")
    spelt = dtype.strip().lower()
    module, _, tail = spelt.rpartition(".")
    name = tail if module in _MODULES else spelt
    name = _SYNONYMS.get(name, name)
    if name in BITS:
        return name
    if name in _AMBIGUOUS:
        raise InvalidInput(f"dtype {dtype!r} differs between tools: say {_AMBIGUOUS[name]}", "unknown_dtype")
    nearest = difflib.get_close_matches(name[:40], BITS, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else "use a name such as 'float32', 'bfloat16' or 'int8'"
    raise InvalidInput(f"unknown dtype {dtype[:80]!r}: {advice}", "unknown_dtype")
