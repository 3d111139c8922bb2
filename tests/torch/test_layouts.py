"""The guards that assist() spares PyTorch's operators were not needed: traced layouts are the real ones."""

import contextlib
import random

import pytest
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.export import Dim
from torch.nn import functional

from dimsolve.integrations.torch import assist
from tests.torch.support import REFUSED, assert_matches, emitted_check, export, rows, sizes_like

STEPS = [
    lambda x: x[::2],
    lambda x: x[:, ::3],
    lambda x: x[1:],
    lambda x: x[: x.shape[0] // 2],
    lambda x: x.t(),
    lambda x: x.sin(),
    lambda x: x * 2,
    lambda x: x + x.new_ones(x.shape),
    lambda x: x + x.sum(0, keepdim=True),
    lambda x: x.sum(1, keepdim=True).expand(x.shape),
    lambda x: x.contiguous(),
    lambda x: x.reshape(x.shape[1], x.shape[0]),
    lambda x: x.reshape(1, x.shape[0], x.shape[1]).squeeze(0),
    lambda x: x[:, None, :, None].contiguous(memory_format=torch.channels_last).cos()[:, 0, :, 0],
    lambda x: functional.pad(x.contiguous(), (0, 0, 0, -x.shape[0] % 4)).view(x.shape[1] * 4, -1),
    lambda x: torch.cat([x.contiguous()[::2], x.contiguous()[1::2]]),
    torch.zeros_like,
    torch.clone,
    lambda x: x.double(),
]


def pad_and_crop(x):
    """Has gaps between its rows unless 4 divides their length."""
    return functional.pad(x.t().contiguous(), (0, -x.shape[0] % 4))[:, : x.shape[0]]


def layouts(steps, x):
    """After each step: the sizes, the strides, and whether the result is a view of the step's input."""
    found = []
    for step in steps:
        result = step(x)
        found.append((list(result.shape), list(result.stride()), result.untyped_storage() is x.untyped_storage()))
        x = result
    return found


def trace(steps, block, example):
    """The layouts as a function of n, which gives None where PyTorch's check refuses n."""
    with block:
        env, n = sizes_like(example)
        with FakeTensorMode(shape_env=env), enable_python_dispatcher():
            traced = layouts(steps, torch.empty(n, 6))
        check = emitted_check(env, n)

    def at(size):
        def values(dims):
            return [
                int(dim.node.expr.subs(n.node.expr, size)) if isinstance(dim, torch.SymInt) else dim for dim in dims
            ]

        return [(values(shape), values(strides), view) for shape, strides, view in traced] if check(size) else None

    return at


def what_matters(found):
    """The stride of a dim of size 1 is never used, and neither is anything about an empty tensor but its shape."""
    return [
        (shape, [stride for size, stride in zip(shape, strides, strict=True) if size > 1], view)
        if all(shape)
        else shape
        for shape, strides, view in found
    ]


def test_traced_layouts_are_eagers_at_every_size_that_is_newly_accepted():
    gained = 0
    for seed in range(40):
        draw = random.Random(seed)
        steps = [draw.choice(STEPS[:4]), *draw.choices(STEPS, k=3)]
        if seed % 2:
            steps[0] = pad_and_crop
        example = draw.choice([48, 50])
        plain, assisted = trace(steps, contextlib.nullcontext(), example), trace(steps, assist(), example)
        for n in range(2, 14):
            if assisted(n) and not plain(n):
                gained += 1
                assert what_matters(assisted(n)) == what_matters(layouts(steps, torch.ones(n, 6))), (seed, n)
    assert gained >= 10


@pytest.mark.parametrize("use", [lambda y: y + y.sin(), lambda y: y.double().clone().softmax(1), lambda y: y.t() @ y])
def test_an_example_that_happens_to_be_aligned_exports(use):
    with assist():
        program = export(lambda x: use(pad_and_crop(x)), Dim("n", min=4, max=99), inputs=[rows(48)])
    assert_matches(program.module(), lambda x: use(pad_and_crop(x)), range(4, 13))


@pytest.mark.parametrize("use", [lambda y: y.view(-1), torch.Tensor.contiguous, lambda y: y + y.is_contiguous()])
def test_what_depends_on_that_alignment_does_not(use):
    with assist(), pytest.raises(REFUSED):
        export(lambda x: use(pad_and_crop(x)), Dim("n", min=4, max=99), inputs=[rows(48)])
