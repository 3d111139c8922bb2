"""Programs that are valid at every size and that JAX alone cannot export, each with a near miss.

A program takes `x` of shape `(n, 4)` and a flag. With the flag set it is the near miss, which raises or takes
another path at some size.
"""

import jax
import jax.numpy as jnp
from jax import lax

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def pad_rows(x, count):
    return jnp.pad(x, ((0, count), (0, 0)))


def woven(x, miss):
    """As many rows as `x`, under another spelling."""
    return jnp.concatenate([x[::2], x[::2] if miss else x[1::2]])


@program
def three_phases(x, miss):
    return jnp.concatenate([x[::3], x[1::3], x[1::3] if miss else x[2::3]]) * x


@program
def window_softmax(x, miss):
    n = x.shape[0]
    windows = pad_rows(x, n % 4 if miss else (4 - n % 4) % 4).reshape(-1, 4, 4)
    return jax.nn.softmax(windows, 1).reshape(-1, 4)[:n] + x


@program
def pool_beside_stride(x, miss):
    return lax.reduce_window(x, 0.0, lax.add, (2, 1), (2, 1), "VALID" if miss else "SAME") + x[::2]


@program
def upsample_beside_padding(x, miss):
    small = lax.reduce_window(x, 0.0, lax.add, (4, 1), (4, 1), "VALID" if miss else "SAME")
    return jnp.repeat(small, 4, 0) + pad_rows(x, -x.shape[0] % 4)


@program
def shard_three_ways(x, miss):
    n = x.shape[0]
    return jnp.concatenate(lax.split(x, [n // 3, (n + 1) // 3, (n + (1 if miss else 2)) // 3])[::-1])


@program
def split_in_four(x, miss):
    return sum(jnp.split(pad_rows(x, -x.shape[0] % (6 if miss else 8)), 4))


@program
def slice_of_padding(x, miss):
    n = x.shape[0]
    return lax.slice_in_dim(pad_rows(x, -n % 8), 0, n + -n % (3 if miss else 4))


@program
def branch_on_tiles(x, miss):
    n = x.shape[0]
    return x * 2 if (n + 7) // 8 * 8 >= (n + 3) // 4 * 4 + miss else -x


@program
def constant_in_disguise(x, miss):
    n = x.shape[0]
    return x * int(n // 2 + (n + (0 if miss else 1)) // 2 - n + 3)


@program
def matmul(x, miss):
    return woven(x, miss).T @ x


@program
def einsum(x, miss):
    return jnp.einsum("ij,ik->jk", woven(x, miss), x)


@program
def stack(x, miss):
    return jnp.stack([woven(x, miss), x])


@program
def where(x, miss):
    return jnp.where(x > 0, woven(x, miss), 0)


@program
def scatter(x, miss):
    return x.at[::4].set(x[int(miss) :: 2][::2] * 2)


@program
def vmap(x, miss):
    return jax.vmap(jnp.dot, axis_size=x.shape[0] // 3 * 3 + x.shape[0] % 3)(woven(x, miss), x)


@program
def scan_over_both(x, miss):
    return lax.scan(lambda total, pair: (total + pair[0] * pair[1], total), jnp.zeros(4), (woven(x, miss), x))[1]


@program
def loop_carry(x, miss):
    return lax.fori_loop(0, 3, lambda _, carry: woven(carry, miss), x)


@program
def while_carry(x, miss):
    return lax.while_loop(lambda state: state[0] < 2, lambda state: (state[0] + 1, woven(state[1], miss)), (0, x))[1]


@program
def arms_spelled_two_new_ways(x, miss):
    n = x.shape[0]
    arms = [lambda: x[::2][::2], lambda: x[::4], lambda: x[: (n + (2 if miss else 3)) // 4]]
    return lax.switch(jnp.argmax(x[0, :3]), arms)


@program
def gradient(x, miss):
    return jax.grad(lambda x: (jax.checkpoint(lambda x: woven(x, miss) * x)(x) ** 2).sum())(x)


@program
def custom_gradient(x, miss):
    identity = jax.custom_vjp(lambda x: x)
    identity.defvjp(lambda x: (x, None), lambda _, cotangent: (woven(cotangent, miss),))
    return jax.grad(lambda x: (identity(x) ** 2).sum())(x)


@program
def lengths_as_keys(x, miss):
    n = x.shape[0]
    (length,) = {woven(x, miss).shape[0], n // 2 * 2 + n % 2, n}
    return x / length
