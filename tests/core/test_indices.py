"""`resolve` on fused and split loop indices, and on deep nests of remainders."""

import itertools
import random

import pytest

from dimsolve import Context
from dimsolve.decide.rewrite import normalize
from dimsolve.expr.syntax import Parser, evaluate, holds
from tests.core.source import needs_source
from tests.fuzz import cases


@pytest.mark.parametrize(
    ("fact", "index", "expected"),
    [
        ("lane < 4", "(4*t + lane) // (4*n)", "t // n"),
        ("lane < 4", "(4*t + lane) % (4*n) // 4", "t % n"),
        ("lane < 4", "(4*t + lane) // (4*n + 4)", "t // (n + 1)"),
        ("lane < 4*m", "(4*m*t + lane) // (4*m*n)", "t // n"),
        ("lane <= m", "((m + 1)*t + lane) // ((m + 1)*n)", "t // n"),
        ("true", "(f % 4 + 4*t) // 8", "t // 2"),
        ("true", "(f % m + m*t) // (m*n)", "t // n"),
        ("f < 32", "(f % 4*8 + f // 4) // 8", "f % 4"),
        ("f < 15", "(f % 3*5 + f // 3) % 5*3 + (f % 3*5 + f // 3) // 5", "f"),
        ("f < m*n", "(f % n*m + f // n) % m*n + (f % n*m + f // n) // m", "f"),
        ("f < 128", "(f % 8*16 + f // 8) % 32 // 16", "f % 2"),
    ],
)
def test_an_index_is_put_back_together(fact, index, expected):
    assert Context().resolve(index, given=["m >= 1", "n >= 1", fact]).expr == expected


def fused_index(rng):
    """A near miss as often as not: the lane may overflow its block or be negative, and the divisor may be too."""
    block = rng.choice(["2", "4", "6", "m", "2*m", "m + 1"])
    lane = rng.choice(["lane", "-lane", "lane + 1", f"f % ({block})", "f % 4", "f // 4", "7*(f // 4)", "3*lane"])
    outer = rng.choice(["t", "2*t", "f % 4", "-t", "f // 4"])
    return f"(({block})*({outer}) + {lane}) {rng.choice(['//', '%'])} (({block})*{rng.choice(['1', '2', 'n', '-n'])})"


@pytest.mark.parametrize("seed", range(10))
def test_a_resolved_index_keeps_its_value(seed):
    rng, parser = random.Random(seed), Parser()
    for _ in range(25):
        context, index = Context(default_min=None), fused_index(rng)
        facts = [
            rng.choice(["0 <= lane < 2", "0 <= lane < 4", "0 <= lane <= 4", "-1 <= lane < 3", "0 <= lane < m"]),
            rng.choice(["true", "0 <= f < 8", "0 <= f < 16"]),
            rng.choice(["m >= 1", "m >= 1", "m != 0 and m != -1"]),
            rng.choice(["n >= 1", "n >= 1", "n != 0"]),
        ]
        resolved = parser.expression(context.resolve(index, given=facts).expr)
        for _ in range(150):
            sizes = {name: rng.randint(-2, 5) for name in ("lane", "m", "n", "t")} | {"f": rng.randint(-3, 17)}
            if all(holds(parser.claim(fact), sizes) for fact in facts):
                assert evaluate(resolved, sizes) == evaluate(parser.expression(index), sizes), (facts, index, sizes)


def test_a_deep_nest_of_remainders_has_exact_bounds():
    nest = "x"
    for level in range(10):
        nest = f"({nest} + {level + 1}) % {1000 - 37 * level} // 2 * 3"
    values = [evaluate(Parser().expression(nest), {"x": x}) for x in range(1000)]
    assert Context().bounds(nest).to_dict() == {"min": min(values), "max": max(values), "exact": True}


@needs_source
def test_remainders_that_stay_whole_agree_with_brute_force(monkeypatch):
    monkeypatch.setattr(normalize.Normalizer, "_is_deep_nest", lambda *_: True)
    for seed in range(60):
        cases.run(cases.random_case(random.Random(seed)))


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize(("inner", "modulus", "divisor"), [*itertools.product([1, 2, -3], [4, 6, -12], [2, 3, 4, -2])])
def test_a_truncated_remainder_keeps_its_value_when_divided(sign, inner, modulus, divisor):
    parser, index = Parser(), f"truncdiv({sign}truncmod(truncdiv(x, {inner}), {modulus}), {divisor})"
    trees = [parser.expression(text) for text in (index, Context(None).resolve(f"{index} + x - x").expr)]
    assert all(evaluate(trees[0], {"x": x}) == evaluate(trees[1], {"x": x}) for x in range(-80, 80))
