"""Guards and compile time of six architectures, with and without `assist()`.

    python benchmarks/torch_assist.py [--repeats 3] [--backend aot_eager] [MODEL ...]

The models are `transformers`' own, with tiny configs and random weights. Guards are those that the ShapeEnvs
record. Times are CPU seconds: the least of the repeats, with plain and assisted runs taking turns after a warm-up.
Every assisted result is compared with eager at sizes other than the traced one.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import sympy
import torch
import transformers
from torch.fx.experimental import symbolic_shapes

from dimsolve.integrations.torch import assist, layouts, translate

ROUTES = ("export", "compile")
_TRANSFORMER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}


class Architecture(NamedTuple):
    build: Callable[[], torch.nn.Module]
    make_input: Callable[..., torch.Tensor]
    ranges: dict[int, tuple[int, int]]  # of each dynamic axis
    sizes: list[tuple[int, ...]]  # of the dynamic axes: the first is traced and the others are checked


class Run(NamedTuple):
    guards: int
    seconds: float
    result: Callable[[torch.Tensor], torch.Tensor]


class _HiddenState(torch.nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_config(config).eval().requires_grad_(False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


def _model(kind: str, **config: Any) -> Callable[[], torch.nn.Module]:
    return lambda: _HiddenState(transformers.AutoConfig.for_model(kind, **config))


def _tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(2, 50, (batch, length))


def _images(batch: int, height: int, width: int) -> torch.Tensor:
    return torch.randn(batch, 3, height, width)


_TEXT = _tokens, {0: (2, 64), 1: (2, 512)}, [(3, 21), (2, 2), (5, 64), (7, 133)]
_VISION = _images, {0: (2, 64), 2: (64, 1024), 3: (64, 1024)}, [(5, 90, 122), (2, 64, 77), (4, 131, 96)]
ARCHITECTURES = {
    "llama": Architecture(
        _model("llama", vocab_size=50, num_key_value_heads=2, use_cache=False, **_TRANSFORMER), *_TEXT
    ),
    "bert": Architecture(_model("bert", vocab_size=50, **_TRANSFORMER), *_TEXT),
    "resnet": Architecture(_model("resnet", embedding_size=8, hidden_sizes=[8, 16, 24], depths=[1, 1, 1]), *_VISION),
    "convnext": Architecture(_model("convnext", num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]), *_VISION),
    "segformer": Architecture(
        _model(
            "segformer",
            num_encoder_blocks=2,
            depths=[1, 1],
            hidden_sizes=[8, 16],
            sr_ratios=[4, 2],
            patch_sizes=[7, 3],
            strides=[4, 2],
            num_attention_heads=[1, 2],
            mlp_ratios=[2, 2],
        ),
        *_VISION,
    ),
    "wav2vec2": Architecture(
        _model(
            "wav2vec2",
            conv_dim=[8, 8, 8],
            conv_stride=[5, 2, 2],
            conv_kernel=[10, 3, 3],
            num_conv_pos_embeddings=16,
            num_conv_pos_embedding_groups=2,
            **_TRANSFORMER,
        ),
        torch.randn,
        {0: (2, 64), 1: (400, 160_000)},
        [(3, 1601), (2, 400), (5, 2333)],
    ),
}


@torch._dynamo.config.patch(specialize_float=True)  # or Dynamo guards on dropout rates, and traces twice
def trace(name: str, model: torch.nn.Module, route: str, assisted: bool, backend: str = "aot_eager") -> Run:
    architecture = ARCHITECTURES[name]
    example = architecture.make_input(*architecture.sizes[0])
    _forget_earlier_runs()
    with _shape_envs() as envs:
        started = time.process_time()
        with assist() if assisted else contextlib.nullcontext():
            if route == "export":
                # DYNAMIC rather than named Dims, which PyTorch alone refuses for some of these models.
                dims = {axis: torch.export.Dim.DYNAMIC(*limits) for axis, limits in architecture.ranges.items()}
                result = torch.export.export(model, (example,), dynamic_shapes=(dims,)).module()
            else:
                result = torch.compile(model, dynamic=True, fullgraph=True, backend=backend)
                result(example)
        seconds = time.process_time() - started
    return Run(sum(len(env.guards) for env in envs), seconds, result)


def compare_with_eager(name: str, model: torch.nn.Module, run: Run) -> None:
    """A recompile is an error here, since it would check some other graph than the assisted one."""
    architecture = ARCHITECTURES[name]
    with torch.compiler.set_stance("fail_on_recompile"):
        for sizes in architecture.sizes[1:]:
            x = architecture.make_input(*sizes)
            torch.testing.assert_close(run.result(x), model(x), rtol=1e-4, atol=1e-4)


@contextlib.contextmanager
def _shape_envs() -> Iterator[list[Any]]:
    envs, create = [], symbolic_shapes.ShapeEnv._init

    def noting(env: Any, **options: Any) -> None:
        envs.append(env)
        create(env, **options)

    with mock.patch.object(symbolic_shapes.ShapeEnv, "_init", noting):
        yield envs


def _forget_earlier_runs() -> None:
    """A model is usually compiled once, so no run may profit from the reasoning of the one before."""
    torch.compiler.reset()
    sympy.core.cache.clear_cache()
    for module in symbolic_shapes, torch.fx.experimental.sym_node, translate, layouts:
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
    gc.collect()


def measure(name: str, route: str, repeats: int, backend: str) -> tuple[int, int, float, float]:
    torch.manual_seed(0)
    model = ARCHITECTURES[name].build()
    compare_with_eager(name, model, trace(name, model, route, True, backend))  # also the warm-up
    pairs = [[trace(name, model, route, assisted, backend) for assisted in (False, True)] for _ in range(repeats)]
    plain, assisted = zip(*pairs, strict=True)
    return plain[0].guards, assisted[0].guards, min(r.seconds for r in plain), min(r.seconds for r in assisted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=list(ARCHITECTURES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--backend", default="aot_eager", help="torch.compile's backend")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", UserWarning)  # Dynamo says at each compile that its caches are off
    torch.set_num_threads(1)  # idle worker threads spin, which would count as CPU time
    torch.compiler.config.force_disable_caches = True
    print(f"{'model':<10} {'route':<8} {'guards':>6} {'assisted':>8} {'seconds':>8} {'assisted':>8} {'ratio':>6}")
    rows = {}
    for name in options.models:
        for route in ROUTES:
            rows[name, route] = measure(name, route, options.repeats, options.backend)
            _print_row(name, route, *rows[name, route])
    for label, routes in [*((route, [route]) for route in ROUTES), ("both", ROUTES)]:
        _print_row("total", label, *map(sum, zip(*(row for key, row in rows.items() if key[1] in routes), strict=True)))


def _print_row(name: str, route: str, guards: int, left: int, plain: float, assisted: float) -> None:
    print(
        f"{name:<10} {route:<8} {guards:>6} {left:>8} {plain:>8.2f} {assisted:>8.2f} {assisted / plain:>6.2f}",
        flush=True,
    )


if __name__ == "__main__":
    main()
