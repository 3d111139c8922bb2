import numpy as np
import pytest

from dimsolve import Conflict, Context, InvalidInput, Substitution


@pytest.fixture
def context():
    context = Context()
    context.tensor("x", ["batch", "seq", 768], "float16", "input")
    return context


def test_shape_numel_and_bytes_follow_later_facts(context):
    assert context.shape("x").shape == ("batch", "seq", 768)
    assert context.is_equal(context.shape("x").bytes, "1536*batch*seq")
    context.assume("batch == 2 and seq == 4")
    assert context.shape("x").to_dict() == {"shape": [2, 4, 768], "numel": 6144, "bytes": 12288, "dtype": "float16"}


@pytest.mark.parametrize(
    ("dtype", "size"),
    [(None, None), ("string", None), ("int4", 3), ("bool", 5), ("torch.BFloat16 ", 10), ("complex128", 80)],
)
def test_byte_sizes(dtype, size):
    context = Context()
    context.tensor("t", [5], dtype)
    assert context.shape("t").bytes == size


def test_widths_are_numpys():
    for dtype in (np.dtype(code) for code in "?bBhHiIqQefdFD"):
        context = Context()
        context.tensor("scalar", [], dtype.name)
        assert context.shape("scalar").bytes == dtype.itemsize


def test_fresh_symbols_are_readable_distinct_and_clear_of_the_callers():
    context = Context()
    context.assume("x.dim0 == 5")
    context.tensor("x", [None, -1, "x.dim1"])
    context.tensor("x:", [None])
    context.tensor("0`/in", [None])
    assert context.shape("x").shape == ("x.dim0_2", "x.dim1_2", "x.dim1")
    assert context.shape("x:").shape == ("x.dim0_3",)
    assert context.shape("0`/in").shape == ("t0__in.dim0",)
    assert context.is_equal("x.dim0_2", "x.dim1_2").verdict == "sometimes"


def test_naming_a_tensor_again_equates_the_shapes(context):
    heard = []
    context.on_substitution(heard.append)
    result = context.tensor("x", ["n", None, 768])
    assert list(result.substitutions) == heard == [Substitution("n", "batch")]
    assert context.tensor("x", ["n", "seq", -1]).implied


def test_a_dim_is_never_negative():
    context = Context(default_min=None)
    context.tensor("x", ["n - 3", "m", None])
    assert context.check("n >= 3 and m >= 0 and x.dim2 >= 0")


def test_a_dim_cannot_be_declared_negative_afterwards(context):
    with pytest.raises(InvalidInput):
        context.declare("batch", min=-5)


def test_a_view_has_the_same_byte_size(context):
    context.tensor("raw", ["n"], "uint8")
    context.alias("raw", of="x")
    assert context.check("n == 1536*batch*seq")


def test_views_without_a_dtype_share_one():
    context = Context()
    context.tensor("a", ["n", 4])
    context.tensor("b", ["m"])
    context.alias("b", "a")
    assert context.check("m == 4*n")
    context.tensor("a", [None, None], "int32")
    assert context.shape("b").dtype == "int32"


def test_shapes_compare_by_name_or_as_lists(context):
    assert context.same_numel("x", ["batch*seq", 12, 64])
    assert context.same_shape("x", ["batch*seq", 768]).verdict == "never"
    assert context.same_shape("x", ["seq", "batch", 768]).verdict == "sometimes"
    assert context.same_shape("x", ["seq", "batch", 768], given=["seq == batch"])
    assert context.same_shape([], [])


def test_restore_undoes_tensors_roles_and_views(context):
    before = context.describe()
    context.checkpoint("start")
    context.tensor("y", [None], role="output")
    context.alias("y", "x")
    context.restore("start")
    context.release("start")
    assert context.describe() == before
    context.tensor("y", [None, 2])
    assert context.shape("y").shape == ("y.dim0", 2)


def test_the_dump_has_every_store(context):
    context.assume("batch > 1 and seq == n and broadcastable(seq, m) and m <= 9", label="two\nlines")
    dump = str(context)
    for part in (
        "seq == n",
        "greater than one:\n  batch",
        "m <= 9",
        "x: float16[batch, seq, 768], input",
        r"two\nlines",
    ):
        assert part in dump


BAD_INPUT = [
    (lambda c: c.tensor("x", ["p", "q"]), InvalidInput, "rank 3, not 2"),
    (lambda c: c.tensor("x", ["p", "q", 768], "int8"), InvalidInput, "dtype float16, not int8"),
    (lambda c: c.tensor("x", ["p", "q", 512]), Conflict, "768 == 512"),
    (lambda c: c.tensor("y", [None, -2]), InvalidInput, "dim 1 of shape is -2"),
    (lambda c: c.tensor("y", [None, "-1 - p"]), Conflict, "-1 - p >= 0"),
    (lambda c: c.tensor("y", ["p", "1 // 0"]), InvalidInput, "undefined"),
    (lambda c: c.tensor("y", ["p", "q +"]), InvalidInput, "dim 1 of shape"),
    (lambda c: c.tensor("y", ["p"], "flaot32"), InvalidInput, "did you mean 'float32'"),
    (lambda c: c.tensor("y", ["p"], "float"), InvalidInput, "float32 or float64"),
    (lambda c: c.tensor("y", ["p"], role="weight"), InvalidInput, "'input' or 'output'"),
    (lambda c: c.tensor("y", ["p"], label=3), InvalidInput, "label"),
    (lambda c: c.tensor("y", ["p"], effort=-1), InvalidInput, "effort"),
    (lambda c: c.tensor("y", "pq"), InvalidInput, "must be a list"),
    (lambda c: c.tensor("y", [1] * 65), InvalidInput, "limit is 64"),
    (lambda c: c.tensor("y", [10**99] * 64), InvalidInput, "100 digits"),
    (lambda c: c.alias("y", "x"), InvalidInput, "unknown tensor 'y'"),
    (lambda c: c.shape("y"), InvalidInput, "unknown tensor 'y'"),
    (lambda c: c.same_numel("x", "y"), InvalidInput, "unknown tensor 'y'"),
    (lambda c: c.reshape("x", [-1, "p", -1]), InvalidInput, "dims 0 and 2"),
    (lambda c: c.reshape([-1], [4]), InvalidInput, "negative"),
    (lambda c: c.reshape(["p"], [0, -1]), Conflict, r"Cannot reshape \[p\] to \[0, -1\]"),
    (lambda c: c.reshape([2, 3], [4]), Conflict, "6 == 4"),
    (lambda c: c.broadcast_shapes(["x", ["p", 3]]), Conflict, r"broadcastable\(768, 3\)"),
    (lambda c: c.broadcast_shapes([[1]] * 65), InvalidInput, "65 entries"),
    (lambda c: c.broadcast_shapes([[None]]), InvalidInput, "null"),
    (lambda c: c.bind({"x": [1, 2]}), InvalidInput, "rank 3, not 2"),
    (lambda c: c.bind({"x": [1, -2, 768]}), InvalidInput, "negative"),
    (lambda c: c.bind({"x": [1, 2.5, 768]}), InvalidInput, "integer"),
    (lambda c: c.bind({"y": [1]}), InvalidInput, "unknown tensor 'y'"),
    (lambda c: c.values("seq", 0), InvalidInput, "limit"),
    (lambda c: c.cases(["seq"], 10**9), InvalidInput, "limit"),
    (lambda c: c.guards("rust"), InvalidInput, "'python' or 'c'"),
]


@pytest.mark.parametrize(("call", "error", "cause"), BAD_INPUT, ids=[cause for _, _, cause in BAD_INPUT])
def test_bad_input_names_its_cause_and_changes_nothing(context, call, error, cause):
    before = context.describe(), context.export()
    heard = []
    context.on_substitution(heard.append)
    with pytest.raises(error, match=cause):
        call(context)
    assert (context.describe(), context.export()) == before
    assert heard == []
