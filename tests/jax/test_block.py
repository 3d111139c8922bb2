"""The block itself: its report, its advice, the service, and leaving JAX as it was."""

import subprocess
import sys
import threading
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src import core
from jax._src.export import _export, shape_poly

from dimsolve import DimsolveError
from dimsolve.integrations.jax import Question, assist
from tests.jax.support import REFUSED, assert_matches, branch_on, export, rows, specs


def interleave(x):
    return jnp.concatenate([x[::2], x[1::2]]) + x


def pairs(x):
    return jnp.concatenate([x[::2], x[::2]]) + x


def is_assisted():
    (n,) = jax.export.symbolic_shape("n")
    return core.definitely_equal(n // 2 + (n + 1) // 2, n)


def internals():
    return [dict(vars(owner)) for owner in (shape_poly, shape_poly._DimExpr, core, _export)]


def test_the_report_lists_each_question_once():
    with assist() as report, warnings.catch_warnings(action="error"):
        (n,) = jax.export.symbolic_shape("n", constraints=["n >= -3"])
        for _ in range(3):
            assert n % 4 >= n % 2
    assert report.questions == [Question("n % 4 >= n % 2", ("n >= 1", "n >= -3"), True)]
    assert str(report).startswith("dimsolve proved 1 of 1 questions in ")


class TestFailures:
    def test_the_error_gives_a_size_and_a_constraint(self):
        with pytest.raises(TypeError) as raised, assist() as report:
            export(pairs, "tokens", ["tokens >= 4"])
        (failure,) = report.failures
        assert (failure.guard, failure.sizes) == ("2*((tokens + 1) // 2) == tokens", {"tokens": 5})
        assert failure.suggestions[0] == ("mod(tokens, 2) == 0",)
        assert failure.where.startswith(__file__) and failure.where.endswith("in pairs")
        note = raised.value.__notes__[-1]
        assert str(failure) in note and "`constraints`" in note

    @pytest.mark.parametrize(
        ("function", "dims"),
        [
            (pairs, "n"),
            (lambda x: x.reshape(-1, 3, 4), "n"),
            (lambda x: jnp.split(x, 4)[0], "n"),
            (lambda x: jax.lax.slice_in_dim(x, 0, 10), "n"),
            (branch_on(lambda n: n > 7), "n"),
            (lambda x, y: jax.lax.slice_in_dim(x, 0, y.shape[0]), "a, b"),
            (lambda x, y: x.T @ y, "a, b"),
        ],
    )
    def test_following_any_of_the_advice_exports(self, function, dims):
        with assist() as report:
            with pytest.raises(REFUSED):
                export(function, dims)
            assert report.failures[0].suggestions
            for constraints in report.failures[0].suggestions:
                export(function, dims, constraints)

    def test_other_errors_pass_untouched(self):
        def function(x):
            y = x[::2] + x[:1]
            raise KeyError(y.ndim)

        with pytest.raises(KeyError) as raised, assist() as report:
            export(function)
        assert not report.failures
        assert not any("dimsolve" in note for note in getattr(raised.value, "__notes__", ()))


class TestLeaving:
    def test_jax_is_restored_even_by_an_error(self):
        before = internals()
        with pytest.raises(KeyError), assist():
            assert internals() != before
            raise KeyError
        assert internals() == before

    def test_no_trace_leaves_the_block(self):
        exporter, arguments = jax.export.export(jax.jit(interleave)), specs()
        with assist():
            exporter(*arguments)
        with pytest.raises(TypeError):
            exporter(*arguments)

    def test_no_trace_enters_it(self):
        function = branch_on(lambda n: (n * n + n) % 2 == 0)
        exporter, arguments = jax.export.export(jax.jit(function)), specs()
        exporter(*arguments)  # which takes the wrong branch
        with assist():
            assert_matches(exporter(*arguments), function, [3])

    def test_each_block_reports_on_the_same_export(self):
        arguments = specs()
        for _ in range(2):
            with assist() as report:
                jax.export.export(jax.jit(interleave))(*arguments)
            assert report.proved

    def test_blocks_nest(self):
        with assist() as outer:
            with assist() as inner:
                assert is_assisted()
            assert (outer.asked, inner.asked) == (0, 1)
            assert is_assisted()
        assert not is_assisted()

    def test_another_thread_is_not_assisted(self):
        seen = []
        with assist():
            thread = threading.Thread(target=lambda: seen.append(is_assisted()))
            thread.start()
            thread.join()
        assert seen == [False]

    def test_a_saved_function_and_its_gradient_run_without_assistance(self):
        with assist():
            saved = export(interleave).serialize(vjp_order=1)
        loaded = jax.export.deserialize(saved)
        assert_matches(loaded, interleave, [1, 6])
        gradients = [jax.grad(lambda x, f=f: (f(x) ** 2).sum())(rows(5)) for f in (loaded.call, interleave)]
        np.testing.assert_allclose(*gradients, rtol=1e-5)


class TestRefusals:
    def test_another_release(self, monkeypatch):
        monkeypatch.setattr(jax, "__version__", "0.100.0")
        with pytest.raises(DimsolveError, match=r"supports JAX 0\.10, and this is 0\.100\.0"), assist():
            pass

    def test_no_jax(self):
        code = "import sys; sys.modules['jax'] = None\nfrom dimsolve.integrations.jax import assist\nwith assist(): 0"
        assert "dimsolve[jax]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_a_service_gives_the_same_answers_and_advice(service_url):
    reports = []
    for url in None, service_url:
        with assist(url) as report:
            export(interleave)
            with pytest.raises(REFUSED):
                export(pairs)
        reports.append((report.questions, report.failures))
    assert reports[0] == reports[1]
