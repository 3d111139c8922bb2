"""Each way in which a proof could rest on something that the exported function does not check."""

import itertools
import random
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.core import InconclusiveDimensionOperation

from dimsolve.integrations.jax import assist
from tests.jax.support import REFUSED, assert_matches, branch_on, export, rows

refused_at_run_time = pytest.raises(ValueError, match="Input shapes do not match")


def in_pairs(x, y):
    return jnp.concatenate([x, y]).reshape(-1, 2, 4).sum(1)


class TestConstraints:
    @pytest.mark.parametrize(
        ("constraints", "valid", "invalid"),
        [
            (["mod(a, 6) == 0", "mod(b, 4) == 0"], [(6, 4), (12, 8)], [(5, 4), (6, 3), (7, 3)]),
            (["mod(a, 2) == 1", "mod(b, 4) == 3"], [(1, 3), (5, 7)], [(2, 3), (1, 4)]),
            (["a >= b", "b >= a"], [(1, 1), (3, 3)], [(1, 2), (2, 1)]),
        ],
    )
    def test_those_that_a_proof_used_are_still_checked(self, constraints, valid, invalid):
        with assist():
            exported = export(in_pairs, "a, b", constraints)
        assert_matches(exported, in_pairs, valid)
        for sizes in invalid:
            with refused_at_run_time:
                exported.call(*map(rows, sizes))

    def test_a_variable_that_they_make_constant_is_still_solved_for(self):
        with assist():
            exported = export(lambda x: x.reshape(-1, 8), "n", ["n >= 3", "n <= 5", "mod(n, 2) == 0"])
        assert exported.call(rows(4)).shape == (2, 8)
        with refused_at_run_time:
            exported.call(rows(6))

    def test_they_do_not_reach_another_scope(self):
        function = branch_on(lambda n: n % 4 <= n % 2)
        with assist():
            export(function, "n", ["mod(n, 8) == 1"])
            with pytest.raises(REFUSED):
                export(function, "n")
            (n,), (twin,) = jax.export.symbolic_shape("n"), jax.export.symbolic_shape("n")
            assert n != twin

    def test_a_variable_that_was_substituted_away_may_be_zero(self):
        """JAX checks `b >= 1` and no more, so `a` is 0 at `b == 5`."""
        with assist() as report:
            export(branch_on(lambda b, a: a % 2 <= a % 4), "b, a", ["a == b - 5"])
        assert report.questions[-1].given == ("b >= 1", "b - 5 == b - 5")

    def test_a_divisor_in_one_may_be_zero(self):
        with assist(), pytest.raises(REFUSED):
            export(branch_on(lambda a, b: (b + 1) // 2 < b), "a, b", ["mod(a, b - 1) >= 1"])

    def test_a_proof_that_needs_a_nonzero_divisor_is_not_a_proof(self):
        with assist():
            a, b = jax.export.symbolic_shape("a, b")
            assert a // b * b <= a
            with pytest.raises(InconclusiveDimensionOperation):
                bool(a // (b - 1) * (b - 1) <= a)

    def test_the_run_time_checks_are_not_taken_as_true(self):
        with assist():
            exported = export(lambda x, y: in_pairs(x, x[::-1]) + y[::2], "n, 2*floordiv(n + 1, 2) + 2*floordiv(n, 2)")
        assert exported.call(rows(3), rows(6)).shape == (3, 4)
        for sizes in (3, 5), (0, 0):
            with refused_at_run_time:
                exported.call(*map(rows, sizes))

    def test_calling_another_export_needs_its_constraints(self):
        inner = export(lambda x: x.reshape(-1, 8), "2*k")
        with assist():
            outer = export(lambda x: inner.call(jnp.pad(x, ((0, x.shape[0] % 2), (0, 0)))))
            with pytest.raises(REFUSED):
                export(lambda x: inner.call(jnp.pad(x, ((0, x.shape[0] % 3), (0, 0)))))
        assert outer.call(rows(3)).shape == (2, 8)


class TestInt32:
    @pytest.mark.filterwarnings("ignore:overflow")
    def test_a_constraint_that_wraps_around_is_not_taken_as_met(self):
        function = branch_on(lambda a, b: a + b <= 1025)
        with assist() as report:
            exported = export(function, "a, b", ["4*a*b <= 4096"])
        assert report.proved
        assert_matches(exported, function, [(32, 32), (1, 1024)])
        with pytest.raises(ValueError, match="refining shapes"):
            exported.call(rows(32768), rows(32768))

    def test_a_dim_that_wraps_around_is_refused(self):
        def function(x):
            n = x.shape[0]
            return jnp.ones(n**3 % 7 + 1).sum() * (n % 2 <= n % 4)

        with assist():
            exported = export(function)
            with jax.enable_x64():
                wide = export(function)
        assert_matches(exported, function, [3, 1290])
        with pytest.raises(ValueError, match="refining shapes"):
            exported.call(rows(1291))
        with jax.enable_x64():
            assert_matches(wide, function, [1291])

    def test_a_branch_is_decided_in_pythons_integers(self):
        function = branch_on(lambda n: n**4 % 2 <= n % 2)
        with assist():
            assert_matches(export(function), function, [1000, 1001])

    def test_numpy_integers_are_plain_integers(self):
        function = branch_on(lambda n: (n + np.int32(7)) // np.int32(8) * np.int64(8) - n <= np.int32(7))
        with assist():
            assert_matches(export(function), function, [9])


class TestUndecidedEquality:
    @pytest.mark.parametrize("condition", [lambda n: n % 2 == 0, lambda n: n % 2 != 0, lambda n: not n % 2])
    def test_the_users_own_test_is_reported(self, condition):
        with assist() as report, pytest.warns(RuntimeWarning, match="wrong branch") as caught:
            export(branch_on(condition))
        (failure,) = report.failures
        assert (failure.guard, failure.sizes) == ("n % 2 != 0", {"n": 2})
        assert __file__ in failure.where
        assert [warning.filename for warning in caught] == [__file__]

    def test_so_is_a_comparison_of_shapes(self):
        with assist(), pytest.warns(RuntimeWarning, match="a = 1, b = 1"):
            export(lambda x, y: x + y if x.shape == y.shape else x, "a, b")

    @pytest.mark.parametrize(
        "condition",
        [
            lambda n: (n * n + n) % 2 == 0,
            lambda n: (n * n + n) % 2 != 0,
            lambda n: (n * n + n) % 2,
            lambda n: n * n % 4 == 2,
            lambda n: n == 0,
            lambda n: n == "n",
        ],
    )
    def test_one_that_is_decided_goes_the_right_way_in_silence(self, condition):
        with assist() as report, warnings.catch_warnings(action="error"):
            exported = export(branch_on(condition))
        assert not report.failures
        assert_matches(exported, branch_on(condition), [3])

    def test_jaxs_own_tests_are_not_reported(self):
        with assist() as report, warnings.catch_warnings(action="error"):
            export(lambda x: jnp.cumsum(jnp.tile(x[::2], (2, 1)) + x[:1], 0).mean(0))
        assert not report.failures


def random_term(draw, depth):
    """A function of two sizes, for symbolic dims and plain integers alike."""
    if depth == 0:
        return draw.choice([lambda n, m: n, lambda n, m: n, lambda n, m: m])
    a, b, k = random_term(draw, depth - 1), random_term(draw, draw.randrange(depth)), draw.choice([2, 3, 4])
    return draw.choice(
        [
            lambda *s: a(*s) // k,
            lambda *s: a(*s) % k,
            lambda *s: a(*s) // -k,
            lambda *s: a(*s) + -a(*s) % k,
            lambda *s: (a(*s) + k - 1) // k * k,
            lambda *s: a(*s) - b(*s),
            lambda *s: a(*s) * b(*s),
            lambda *s: jax.core.max_dim(a(*s), k),
            lambda *s: jax.core.min_dim(a(*s), b(*s)),
        ]
    )


@pytest.mark.filterwarnings("ignore:JAX takes")
def test_every_spelling_and_answer_is_right_at_small_sizes():
    sizes = [(n, m) for n, m in itertools.product(range(1, 14), repeat=2) if m <= n and m % 2]
    draw = random.Random(0)
    with assist() as report:
        dims = jax.export.symbolic_shape("n, m", constraints=["m <= n", "mod(m, 2) == 1"])
        for _ in range(300):
            left, right = random_term(draw, draw.randint(1, 2)), random_term(draw, draw.randint(0, 2))
            (spelled,) = jax.core.ShapedArray((left(*dims),), np.float32).shape
            text = compile(str(spelled).replace("^", "**"), "dim", "eval")
            functions = {"floordiv": int.__floordiv__, "mod": int.__mod__}
            assert all(eval(text, functions, {"n": n, "m": m}) == left(n, m) for n, m in sizes)
            try:
                answer = left(*dims) >= right(*dims)
            except REFUSED:
                continue
            assert all((left(*size) >= right(*size)) == answer for size in sizes)
    assert report.proved >= 30


def test_the_types_of_arguments_with_equal_dims_stay_apart():
    """JAX interns types in a table that compares any two whose hashes are alike in a few bits."""
    dims = jax.export.symbolic_shape("a, b", constraints=["a <= b", "b <= a"])
    with assist():
        for width in range(10_000):
            first, second = (jax.core.ShapedArray((dim, width), np.float32) for dim in dims)
            assert first is not second
