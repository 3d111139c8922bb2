"""`reshape` and `broadcast_shapes` against NumPy."""

import itertools

import numpy as np
import pytest

from dimsolve import Conflict, Context, InvalidInput
from tests.tensors.brute import satisfies, value


def shapes(sizes, most_dims):
    return [shape for rank in range(most_dims + 1) for shape in itertools.product(sizes, repeat=rank)]


def outcome(compute, errors):
    try:
        return tuple(compute())
    except errors:
        return None


def numpy_reshape(shape, to):
    return outcome(lambda: np.empty(shape).reshape(to).shape, ValueError)


def numpy_broadcast(*operands):
    return outcome(lambda: np.broadcast_shapes(*operands), ValueError)


def ours(context, op, *fields):
    with context.scope():
        return outcome(lambda: getattr(context, op)(*fields).shape, (Conflict, InvalidInput))


@pytest.mark.parametrize("rank", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_every_small_reshape(rank):
    context = Context()
    for shape, to in itertools.product(shapes(range(5), rank), shapes([-1, 0, 1, 2, 3, 4, 6], rank)):
        assert ours(context, "reshape", shape, to) == numpy_reshape(shape, to), (shape, to)


@pytest.mark.parametrize(
    ("operands", "rank"), [(0, 0), (1, 2), (2, 2), (3, 1), pytest.param(2, 3, marks=pytest.mark.slow)]
)
def test_every_small_broadcast(operands, rank):
    context = Context()
    for group in itertools.product(shapes(range(4), rank), repeat=operands):
        assert ours(context, "broadcast_shapes", group) == numpy_broadcast(*group), group


def assert_symbolic_agrees(op, fields, reference, operands):
    """At each size, the stated facts hold just when NumPy accepts, and the shape is then NumPy's."""
    context = Context()
    result = outcome(lambda: getattr(context, op)(*fields).shape, Conflict)
    facts = [reason.fact for reason in context.describe().facts]
    for a, b in itertools.product(range(5), repeat=2):
        sizes = {"a": a, "b": b}
        concrete = [[value(dim, sizes) for dim in shape] for shape in operands]
        negative = any(value(dim, sizes) < 0 for shape in operands for dim in shape if dim != -1)
        accepted = result is not None and satisfies(facts, sizes)
        found = tuple(value(dim, sizes) for dim in result) if accepted else None
        assert found == (None if negative else reference(*concrete)), (fields, sizes)


SOURCES = [[], ["a"], ["a", "b"], ["a", 6], ["2*a", "b", "b"], ["a - 1", 4], [0, "a"]]
TARGETS = [[-1], ["b"], ["b", "a"], ["a", -1], [-1, 4], ["b", -1, 2], ["a*b", -1], ["b - 2", -1], [0, -1], [12], [0]]


@pytest.mark.parametrize("shape", SOURCES, ids=str)
def test_symbolic_reshapes(shape):
    for to in TARGETS:
        assert_symbolic_agrees("reshape", (shape, to), numpy_reshape, (shape, to))


@pytest.mark.parametrize("shape", SOURCES, ids=str)
def test_symbolic_broadcasts(shape):
    for others in [[["b"]], [["b", 1]], [[3], ["b"]], [["a", "b", "a + b"]], [[1, 0]]]:
        operands = [shape, *others]
        assert_symbolic_agrees("broadcast_shapes", (operands,), numpy_broadcast, operands)


def test_splitting_heads_gives_a_plain_shape():
    context = Context()
    context.tensor("x", ["batch", "seq", 768])
    assert context.reshape("x", ["batch", "seq", -1, 64]).shape == ("batch", "seq", 12, 64)


def test_a_conflict_lists_only_earlier_facts():
    context = Context()
    context.assume("a > 1", label="conv")
    with pytest.raises(Conflict) as refused:
        context.broadcast_shapes([["a", "a"], [2, 3]])
    assert refused.value.to_dict()["conflict"] == [{"fact": "a > 1", "label": "conv"}]
