"""Short ways to export a function over symbolic lengths, and to compare it with eager."""

import jax
import numpy as np
from jax._src.core import InconclusiveDimensionOperation

REFUSED = InconclusiveDimensionOperation, TypeError, ValueError, AssertionError


def rows(n):
    return np.random.default_rng(n).standard_normal((n, 4), np.float32)


def specs(dims="n", constraints=()):
    lengths = jax.export.symbolic_shape(dims, constraints=constraints)
    return [jax.ShapeDtypeStruct((n, 4), np.float32) for n in lengths]


def export(function, dims="n", constraints=()):
    """With one argument of shape `(dim, 4)` for each dim."""
    return jax.export.export(jax.jit(function))(*specs(dims, constraints))


def branch_on(condition):
    """A function whose result shows which way `condition` of its arguments' lengths went."""
    return lambda x, *others: x + 1 if condition(*(y.shape[0] for y in (x, *others))) else x - 1


def assert_matches(exported, function, sizes):
    """Each size is a length, or a length for each argument."""
    for size in sizes:
        arguments = [rows(n) for n in np.atleast_1d(size)]
        np.testing.assert_allclose(
            exported.call(*arguments),
            jax.jit(function)(*arguments),
            rtol=1e-4,
            atol=1e-4,
            err_msg=f"at {size}",
            strict=True,
        )
