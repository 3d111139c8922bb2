import functools

import jax
import numpy as np
import pytest

from dimsolve.integrations.jax import assist
from tests.jax.programs import PROGRAMS
from tests.jax.support import REFUSED, assert_matches, export, rows

each_program = pytest.mark.parametrize("name", PROGRAMS)


def valid(name):
    return functools.partial(PROGRAMS[name], miss=False)


def near_miss(name):
    return functools.partial(PROGRAMS[name], miss=True)


@each_program
def test_it_exports_only_with_help_and_matches_eager(name):
    with pytest.raises(REFUSED):
        export(valid(name))
    with assist() as report:
        exported = export(valid(name))
    assert report.proved and not report.failures
    assert_matches(exported, valid(name), [1, 2, 7, 8])
    with pytest.raises(ValueError, match="Input shapes do not match"):
        exported.call(rows(0))


@each_program
def test_its_near_miss_fails_at_a_size_that_is_really_wrong(name):
    with assist() as report, pytest.raises(REFUSED):
        export(near_miss(name))
    if name not in ("lengths_as_keys", "constant_in_disguise"):  # these errors name no condition
        (failure,) = report.failures
        assert goes_wrong(name, rows(failure.sizes["n"])), failure


def goes_wrong(name, x):
    try:
        missed = jax.jit(near_miss(name))(x)
    except REFUSED:
        return True
    return not np.array_equal(missed, jax.jit(valid(name))(x))
