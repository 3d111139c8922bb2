"""Refuses a PyTorch whose internals are not the ones that the soundness argument was made for."""

from __future__ import annotations

import importlib.util
import inspect
import pkgutil

from dimsolve.errors import DimsolveError

_RELEASE = ["2", "13"]
_INSTALL = "the extra dimsolve[torch] has one that is supported: pip install 'torch==2.13.*'"
_SHAPE_ENV = "torch.fx.experimental.symbolic_shapes:ShapeEnv"
_PARAMETERS = {
    f"{_SHAPE_ENV}._maybe_evaluate_static": "self expr unbacked_only compute_hint size_oblivious axioms var_to_range",
    f"{_SHAPE_ENV}.simplify": "self expr size_oblivious",
    f"{_SHAPE_ENV}.evaluate_sym_node": "self sym_node size_oblivious fallback_value",
    f"{_SHAPE_ENV}.create_symbol": (
        "self val source dynamic_dim constraint_dim positive do_not_specialize_zero_one symbolic_context"
    ),
    f"{_SHAPE_ENV}.produce_guards_verbose": (
        "self placeholders sources source_ref guards input_contexts equalities_inputs _simplified ignore_static langs"
    ),
    f"{_SHAPE_ENV}._make_data_dependent_error": "self expr unhinted_expr expr_sym_node_id",
    "torch._prims_common:is_contiguous": "a false_if_dde",
    "torch._prims_common:is_channels_last_contiguous_2d": "a false_if_dde",
    "torch._prims_common:is_channels_last_contiguous_3d": "a false_if_dde",
    "torch._refs:_reshape_view_helper_core_alg": "a shape allow_copy",
}


def require_supported_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise DimsolveError(f"assist() needs PyTorch, which is not installed; {_INSTALL}")
    version = importlib.import_module("torch").__version__
    if version.split(".")[:2] != _RELEASE:
        raise DimsolveError(f"assist() supports PyTorch {'.'.join(_RELEASE)}, and this is {version}; {_INSTALL}")
    for name, parameters in _PARAMETERS.items():
        if _parameters(name) != parameters.split():
            raise DimsolveError(
                f"the internals of this PyTorch {version} differ from those that assist() supports: "
                f"{name.replace(':', '.')} is missing or takes other arguments; {_INSTALL}"
            )


def _parameters(name: str) -> list[str] | None:
    try:
        return list(inspect.signature(pkgutil.resolve_name(name)).parameters)
    except (ImportError, AttributeError):
        return None
