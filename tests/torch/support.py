"""Short ways to export a function and to talk to a bare ShapeEnv."""

import torch
from torch._dynamo.exc import UserError
from torch._dynamo.source import LocalSource, TensorProperty, TensorPropertySource
from torch.export import Dim
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv

EXAMPLE = 42
LARGEST = 300
REFUSED = UserError, GuardOnDataDependentSymNode


class _Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def rows(n):
    return torch.randn(n, 4, generator=torch.Generator().manual_seed(n))


def positive_rows(count, n=EXAMPLE):
    """`n` rows, of which `x[:, 0] > 0` keeps `count`."""
    x = rows(n).abs() + 1
    x[count:] *= -1
    return x


def export(function, *dims, inputs=None, **options):
    """Export with one Dim for each input's rows."""
    dims = dims or [Dim("n", max=LARGEST)]
    inputs = inputs or [rows(EXAMPLE) for _ in dims]
    return torch.export.export(_Module(function), tuple(inputs), dynamic_shapes=[{0: dim} for dim in dims], **options)


def branch_on(condition):
    """A function whose result shows which way `condition` of its row count went."""
    return lambda x: x + 1 if condition(x.shape[0]) else x - 1


def assert_matches(compiled, function, sizes):
    for n in sizes:
        torch.testing.assert_close(compiled(rows(n)), function(rows(n)), msg=lambda error, n=n: f"n = {n}: {error}")


def sizes_like(*hints):
    """A new ShapeEnv, and an input size for each example value."""
    env = ShapeEnv()
    sources = [TensorPropertySource(LocalSource("x"), TensorProperty.SIZE, axis) for axis in range(len(hints))]
    return env, *(
        env.create_symintnode(env.create_symbol(hint, source, DimDynamic.DYNAMIC), hint=hint, source=source)
        for hint, source in zip(hints, sources, strict=True)
    )


def emitted_check(env, *sizes, guards=None):
    """The check that PyTorch would put before the compiled code, as a function of the sizes' values."""
    code = env.produce_guards_expression(sizes, guards=guards)
    compiled = compile(code or "True", "guards", "eval")
    return lambda *values: env.evaluate_guards_expression(compiled, values)
