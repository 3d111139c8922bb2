"""The time of `jax.export` with and without `assist()`.

    python benchmarks/jax_assist.py [--repeats 9] [MODEL ...]

The models are written in Flax, with small widths and random weights. Times are CPU seconds: the least of the repeats,
with plain and assisted runs taking turns after a warm-up, each on new symbolic dims. The total is over the models
that export either way. Every assisted result is compared with eager.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from dimsolve.integrations.jax import assist


class Mlp(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(4):
            x = nn.relu(nn.Dense(16)(x))
        return nn.log_softmax(x)


class Transformer(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        mask = nn.make_causal_mask(x[..., 0])
        for _ in range(2):
            x += nn.MultiHeadDotProductAttention(num_heads=2)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(x.shape[-1])(nn.gelu(nn.Dense(32)(nn.LayerNorm()(x))))
        return x


class ConvNet(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in 8, 16:
            x = nn.avg_pool(nn.relu(nn.Conv(width, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(10)(x.mean((1, 2)))


class ResNet(nn.Module):
    """The layers of ResNet-18."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        def convolve(x: jax.Array, width: int, kernel: int, stride: int = 1, padding: Any = "SAME") -> jax.Array:
            y = nn.Conv(width, (kernel, kernel), stride, padding, use_bias=False)(x)
            return nn.BatchNorm(use_running_average=True)(y)

        x = nn.max_pool(nn.relu(convolve(x, 4, 7, 2, padding=3)), (3, 3), (2, 2), "SAME")
        for width, stride in (4, 1), (4, 1), (8, 2), (8, 1), (12, 2), (12, 1), (16, 2), (16, 1):
            y = convolve(nn.relu(convolve(x, width, 3, stride)), width, 3)
            x = nn.relu(y + (x if stride == 1 else convolve(x, width, 1, stride)))
        return nn.Dense(10)(x.mean((1, 2)))


class UNet(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        skips = []
        for width in 4, 8:
            skips.append(x)
            x = nn.relu(nn.Conv(width, (3, 3), 2)(x))
        for skip in reversed(skips):
            x = x.repeat(2, 1).repeat(2, 2)[:, : skip.shape[1], : skip.shape[2]]
            x = nn.Conv(4, (3, 3))(jnp.concatenate([x, skip], -1))
        return x


class Architecture(NamedTuple):
    module: nn.Module
    shape: str
    constraints: tuple[str, ...]
    shapes: list[tuple[int, ...]]  # at which it is compared with eager


_IMAGES = "b, h, w, 3"
ARCHITECTURES = {
    "mlp": Architecture(Mlp(), "b, 8", (), [(1, 8), (5, 8)]),
    "transformer": Architecture(Transformer(), "b, t, 8", (), [(1, 1, 8), (2, 13, 8)]),
    "convnet": Architecture(ConvNet(), _IMAGES, ("h >= 8", "w >= 8"), [(1, 8, 8, 3), (2, 13, 22, 3)]),
    "resnet/32": Architecture(ResNet(), "b, 32*h, 32*w, 3", (), [(2, 32, 64, 3)]),
    "resnet": Architecture(ResNet(), _IMAGES, (), [(1, 1, 2, 3), (2, 37, 64, 3), (1, 224, 99, 3)]),
    "unet": Architecture(UNet(), _IMAGES, (), [(1, 1, 2, 3), (2, 13, 22, 3)]),
}


def build(name: str) -> Callable[[jax.Array], Any]:
    module, draw = ARCHITECTURES[name].module, np.random.default_rng(0)
    shapes = jax.eval_shape(module.init, jax.random.key(0), jnp.zeros(ARCHITECTURES[name].shapes[-1]))
    weights = jax.tree.map(lambda leaf: draw.normal(0, 0.3, leaf.shape).astype(leaf.dtype), shapes)
    if "batch_stats" in weights:
        weights["batch_stats"] = jax.tree.map(lambda leaf: abs(leaf) + 1, weights["batch_stats"])
    return lambda x: module.apply(weights, x)


def export(name: str, model: Callable[[jax.Array], Any], assisted: bool) -> jax.export.Exported:
    shape = jax.export.symbolic_shape(ARCHITECTURES[name].shape, constraints=ARCHITECTURES[name].constraints)
    with assist() if assisted else contextlib.nullcontext():
        return jax.export.export(jax.jit(model))(jax.ShapeDtypeStruct(shape, np.float32))


def compare_with_eager(name: str, model: Callable[[jax.Array], Any], exported: jax.export.Exported) -> None:
    for shape in ARCHITECTURES[name].shapes:
        x = np.random.default_rng(shape).standard_normal(shape, np.float32)
        np.testing.assert_allclose(exported.call(x), jax.jit(model)(x), rtol=1e-3, atol=1e-3, strict=True)


def _seconds(name: str, model: Callable[[jax.Array], Any], assisted: bool) -> float:
    """Infinite if JAX refuses the model."""
    gc.collect()
    started = time.process_time()
    try:
        export(name, model, assisted)
    except (TypeError, ValueError, jax.errors.InconclusiveDimensionOperation):
        return np.inf
    return time.process_time() - started


def measure(name: str, repeats: int) -> tuple[float, float]:
    model = build(name)
    compare_with_eager(name, model, export(name, model, assisted=True))
    pairs = [[_seconds(name, model, assisted) for assisted in (False, True)] for _ in range(1 + repeats)]
    plain, assisted = np.min(pairs[1:], axis=0)
    return plain, assisted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=list(ARCHITECTURES))
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    print(f"{'model':<12} {'seconds':>8} {'assisted':>8} {'ratio':>6}")
    rows = []
    for name in options.models:
        rows.append(measure(name, options.repeats))
        _print_row(name, *rows[-1])
    if either_way := [row for row in rows if row[0] < np.inf]:
        _print_row("total", *np.sum(either_way, axis=0))


def _print_row(name: str, plain: float, assisted: float) -> None:
    seconds, ratio = (f"{plain:.3f}", f"{assisted / plain:.2f}") if plain < np.inf else ("refused", "")
    print(f"{name:<12} {seconds:>8} {assisted:>8.3f} {ratio:>6}", flush=True)


if __name__ == "__main__":
    main()
