"""Real models. Their compile times are compared by benchmarks/torch_assist.py."""

import functools

import pytest

pytest.importorskip("transformers")

from benchmarks.torch_assist import ARCHITECTURES, ROUTES, compare_with_eager, trace


@functools.cache
def guards_before_and_after(name, route):
    model = ARCHITECTURES[name].build()
    plain, assisted = (trace(name, model, route, assisted) for assisted in (False, True))
    compare_with_eager(name, model, assisted)
    return plain.guards, assisted.guards


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_outputs_match_eager_with_no_more_guards(name, route):
    before, after = guards_before_and_after(name, route)
    assert after <= before


@pytest.mark.parametrize("route", ROUTES)
def test_guards_fall_by_half(route):
    before, after = map(sum, zip(*(guards_before_and_after(name, route) for name in ARCHITECTURES), strict=True))
    assert 2 * after <= before
