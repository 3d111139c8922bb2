"""Contexts as Python objects, and arguments that are not plain text and integers."""

import copy
import dataclasses
import enum
import math

import numpy
import onnx.parser
import pytest

from dimsolve import Context, InvalidInput, Limits
from dimsolve.graph import infer


def test_a_deep_copy_is_independent_and_keeps_checkpoints_and_callbacks():
    context, seen = Context(), []
    context.on_substitution(lambda substitution: seen.append(substitution.symbol))
    context.checkpoint("empty")
    context.assume("n >= 8")
    twin = copy.deepcopy(context)
    twin.assume("m == n")
    assert seen == ["m"] and twin.check("m >= 8") and not context.check("m >= 8")
    twin.restore("empty")
    assert not twin.check("n >= 8") and context.check("n >= 8")


def test_a_deep_copy_keeps_a_subclass_its_attributes_and_its_tensors():
    class Owned(Context):
        pass

    context = Owned()
    context.owner = [context]
    context.tensor("x", ["n", 4])
    twin = copy.deepcopy(context)
    twin.assume("n == 3")
    assert type(twin) is Owned and twin.owner[0] is twin
    assert (twin.shape("x").shape, context.shape("x").shape) == ((3, 4), ("n", 4))


@pytest.mark.parametrize("most", [math.inf, 1e3, numpy.int64(1000)])
@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(Limits)])
def test_a_limit_may_be_any_kind_of_number(name, most):
    context = Context(limits=Limits(**{name: most}))
    context.assume("(n + 1)**2 >= 25")
    assert context.check("n >= 4")


def test_an_enum_of_names_means_its_values():
    dim = enum.Enum("Dim", {"K": "k"}, type=str)
    context = Context()
    context.declare(dim.K, min=-5)
    assert context.bounds(dim.K).min == -5


def test_an_array_is_no_integer():
    for arguments in ("n", numpy.array([4, 2])), (numpy.array([4, 2]), 1):
        with pytest.raises(InvalidInput):
            Context().add_range(*arguments)


def test_a_long_run_of_signs_is_refused_where_it_gets_too_deep():
    with pytest.raises(InvalidInput) as refusal:
        Context().check("-" * 100_000 + "a > 0")
    assert refusal.value.code == "nested_too_deep" and 1 < refusal.value.column < 2_000


def test_a_deep_copy_of_an_inference_has_a_context_of_its_own():
    header = '<ir_version: 10, opset_import: ["": 19]>'
    inferred = infer(onnx.parser.parse_model(header + "g (float[b, n] x) => (float[?, ?] y) { y = Relu(x) }"))
    inferred.context.assume("n >= 2")
    document, twin = inferred.to_dict(), copy.deepcopy(inferred)
    twin.context.assume("b == 3")
    assert twin.to_dict() == document and twin.context.check("b*n >= 6") and not inferred.context.check("b == 3")
