import pytest

from dimsolve import Context, InvalidInput, Verdict
from dimsolve.context.catalog import OPS, apply_op, type_in_words


def test_every_op_method_is_described():
    assert set(OPS) == {name for name in dir(Context) if hasattr(getattr(Context, name), "op_kind")}
    for op in OPS.values():
        assert op.doc
        assert all(type_in_words(field.json_type) for field in op.fields.values())


def test_an_op_has_its_methods_fields_and_result():
    check = OPS["check"]
    assert (check.kind, check.result) == ("question", Verdict)
    assert list(check.fields) == ["claim", "explain", "effort", "given", "loops"]
    assert [field.required for field in check.fields.values()] == [True, False, False, False, False]


def test_a_conflict_is_a_result():
    context = Context()
    assert apply_op(context, {"op": "assume", "fact": "n > 4", "label": "conv"})["ok"] is True
    refusal = apply_op(context, {"op": "add_equal", "lhs": "n", "rhs": 2})
    assert (refusal["ok"], refusal["conflict"]) == (False, [{"fact": "n > 4", "label": "conv"}])


def test_a_null_min_differs_from_none_given():
    context = Context()
    apply_op(context, {"op": "declare", "name": "a"})
    apply_op(context, {"op": "declare", "name": "b", "min": None})
    assert (context.bounds("a").min, context.bounds("b").min) == (0, None)


@pytest.mark.parametrize(
    ("op", "code", "words"),
    [
        ("check", "invalid_op", "an op is an object"),
        ({}, "missing_field", "'op'"),
        ({"op": "chek"}, "unknown_op", "did you mean 'check'"),
        ({"op": ["check"]}, "unknown_op", "choose from"),
        ({"op": "scope"}, "unknown_op", "no op"),
        ({"op": "check"}, "missing_field", "'claim'"),
        ({"op": "check", "claim": "n > 0", "explian": True}, "unknown_field", "did you mean 'explain'"),
        ({"op": "check", "claim": "n > 0", "explain": "yes"}, "invalid_argument", "true or false"),
        ({"op": "check", "claim": "n > 0", "given": [None]}, "invalid_argument", "'given'"),
        ({"op": "check", "claim": "n > 0", "effort": float("inf")}, "invalid_argument", "'effort'"),
        ({"op": "resolve", "expr": True}, "invalid_argument", "an expression"),
        ({"op": "resolve", "expr": 2.5}, "invalid_argument", "not 2.5"),
        ({"op": "add_range", "expr": "n", "max": "8"}, "invalid_argument", "an integer"),
        ({"op": "guards", "language": "rust"}, "invalid_argument", '"python" or "c"'),
        ({"op": "bind", "sizes": {"n": "8"}}, "invalid_argument", "'sizes'"),
    ],
)
def test_a_malformed_op_names_its_fault(op, code, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        apply_op(Context(), op)
    assert caught.value.code == code


def test_a_huge_wrong_value_is_not_echoed():
    with pytest.raises(InvalidInput) as caught:
        apply_op(Context(), {"op": "assume", "fact": ["n" * 10_000] * 10_000})
    assert len(caught.value.detail) < 200
