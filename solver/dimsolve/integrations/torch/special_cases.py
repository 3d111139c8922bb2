"""Guards that only rule out a special case which PyTorch's general path handles too.

`guard_or_false(size == 1)` lets an operator take a short cut. For a size that comes from data PyTorch answers
False and goes on, but for an input's size it records a guard. That default is not right for every caller:
`squeeze` changes rank by it, and `reshape` chooses between a view and a copy. So the safe callers are listed.
"""

from __future__ import annotations

import sys
from types import FrameType

_GENERAL_PATH_IS_RIGHT = {
    # These go on to check that the sizes are equal, which is then proved or guarded like any other check.
    ("torch._subclasses.fake_impls", "infer_size"),
    ("torch._refs", "_broadcast_shapes"),
    ("torch._refs", "should_expand"),
    ("torch._prims", "_broadcast_in_dim_meta"),
    # These lay out a new tensor. The short cut differs only in strides that are never used.
    ("torch._subclasses.fake_impls", "fast_binary_impl"),
    ("torch._subclasses.fake_impls", "constructors"),
    ("torch._prims_common", "compute_elementwise_output_logical_to_physical_perm"),
    ("torch._prims_common", "compute_elementwise_output_strides"),
    ("torch._prims", "_convert_element_type_meta"),
    # This describes a tensor for people to read.
    ("torch.fx.passes.shape_prop", "_extract_tensor_metadata"),
}
_PLUMBING = {"torch.fx.experimental.symbolic_shapes", "torch.fx.experimental.sym_node", "torch._ops"}


def caller_has_general_path(example_is_general: bool) -> bool:
    """Whether the function that is asking now gives the right result at every size with its default answer.

    An example that is itself the special case has to be believed, unless all that is asked is whether a tensor has
    gaps: it may have none only because the example's size happens to be aligned.
    """
    frame: FrameType | None = sys._getframe()
    is_about_gaps = False
    while frame is not None:
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module == "torch._prims_common" and ("contiguous" in function or "_and_dense" in function):
            is_about_gaps = True
        elif not (module in _PLUMBING or module.startswith("dimsolve.")):
            return (module, function) in _GENERAL_PATH_IS_RIGHT and (example_is_general or is_about_gaps)
        frame = frame.f_back
    return False
