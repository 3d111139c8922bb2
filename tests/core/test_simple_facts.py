"""Unions, ranges, pairs, definitions and differences have roads of their own, which must agree with enumeration."""

import itertools
import random

import pytest

from dimsolve import Conflict, Context
from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import Parser, evaluate, holds

NAMES = "abcd"
GREATEST = 4
SHAPES = [
    "{x} == {y}",
    "{x} > 1",
    "{k} <= {x}",
    "{x} < {k} + 2",
    "1 <= {x} <= {k}",
    "{x} != {k}",
    "broadcastable({x}, {y})",
    "broadcastable({x}, {y})",
    "{x} + 1 <= {y}",
    "{x} - {k} <= {y}",
    "{x} - {k} < {y}",
    "{x} == {y} + {z}",
    "{x} % 2 == 1",
]


def simple_claim(rng):
    x, y, z = rng.sample(NAMES, 3)
    return rng.choice(SHAPES).format(x=x, y=y, z=z, k=rng.randint(0, 3))


@pytest.mark.parametrize("seed", range(60))
def test_simple_facts_agree_with_enumeration(seed):
    rng, context, parser = random.Random(seed), Context(), Parser()
    models = [dict(zip(NAMES, sizes, strict=True)) for sizes in itertools.product(range(GREATEST + 1), repeat=4)]
    context.assume("t == a + b")
    for name in NAMES:
        context.add_range(name, 0, GREATEST)
    for _ in range(7):
        fact = simple_claim(rng)
        remaining = [model for model in models if holds(parser.claim(fact), model)]
        if not remaining:
            with pytest.raises(Conflict):
                context.assume(fact)
            continue
        accepted = context.assume(fact)
        assert accepted.verified and (not accepted.implied or remaining == models)
        models, claim = remaining, simple_claim(rng)
        outcomes = {holds(parser.claim(claim), model) for model in models}
        assert context.check(claim).verdict == (
            "sometimes" if len(outcomes) > 1 else "always" if True in outcomes else "never"
        )
        gap = "{} - {}".format(*rng.sample(NAMES, 2))
        values, bounds = [evaluate(parser.expression(gap), model) for model in models], context.bounds(gap)
        assert (bounds.min, bounds.max) == (min(values), max(values))
    assert context.bounds("t").max == max(model["a"] + model["b"] for model in models)


def links(count, order):
    facts = [f"x{i} + 2 <= x{i + 1}" for i in range(count)]
    return {"first": facts, "last": facts[::-1], "any": random.Random(0).sample(facts, count)}[order]


@pytest.mark.parametrize("order", ["first", "last", "any"])
def test_a_long_chain_is_followed_to_its_end(order):
    context = Context()
    assert all(context.assume(link).verified for link in links(400, order))
    assert context.check("x0 + 800 <= x400")
    assert context.check("x0 + 801 <= x400").verdict == "sometimes"
    assert context.bounds("x400 - x0").to_dict() == {"min": 800, "max": None, "exact": True}
    assert context.assume("x400 <= 803").verified
    assert context.bounds("x0").to_dict() == {"min": 0, "max": 3, "exact": True}


@pytest.mark.parametrize("closing", ["x40 < x0 + 80", "x40 < 80"])
def test_a_chain_that_does_not_fit_is_refused_with_every_link(closing):
    context = Context()
    for link in links(40, "last"):
        context.assume(link)
    with pytest.raises(Conflict) as refusal:
        context.assume(closing)
    assert len(refusal.value.conflict) == 40


@pytest.mark.parametrize("order", ["last", "any"])
def test_the_steps_that_a_chain_takes_grow_with_its_length_alone(order):
    def steps(count):
        solver, total = Solver(), 0
        for link in links(count, order):
            solver.assume(solver.parser.claim(link))
            total += solver.steps_spent
        return total

    assert steps(1000) < 15 * steps(100)
