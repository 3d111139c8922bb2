"""The PyTorch whose internals the hooks know."""

from dimsolve.integrations.patches import Framework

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
    f"{_SHAPE_ENV}.freeze_runtime_asserts": "self",
    "torch.fx.experimental.symbolic_shapes:compute_unbacked_bindings": "shape_env example_value old_example_value peek",
    **{f"torch.fx.experimental.sym_node:SymNode.{name}": "self other" for name in ("add", "sub", "mul")},
    "torch._prims_common:is_contiguous": "a false_if_dde",
    "torch._prims_common:is_channels_last_contiguous_2d": "a false_if_dde",
    "torch._prims_common:is_channels_last_contiguous_3d": "a false_if_dde",
    "torch._refs:_reshape_view_helper_core_alg": "a shape allow_copy",
}

PYTORCH = Framework("PyTorch", "torch", "2.13", _PARAMETERS)
