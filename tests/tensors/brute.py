"""Small random contexts, and their models found by trying every assignment."""

import contextlib
import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from dimsolve import Conflict, Context
from dimsolve.expr.syntax.evaluate import Undefined, evaluate
from dimsolve.expr.syntax.parser import Parser

NAMES = ("a", "b", "c")
_PARSER = Parser()


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def value(text, sizes):
    """None where it is undefined."""
    try:
        return evaluate(_PARSER.read(str(text)), sizes)
    except Undefined:
        return None


def satisfies(facts, sizes):
    return all(value(fact, sizes) for fact in facts)


def _compound(inner):
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} // {})", "({} % {})", "ceildiv({}, {})", "truncdiv({}, {})"]
    forms += ["truncmod({}, {})", "min({}, {})", "max({}, {})", "broadcast({}, {})", "abs({} - {})"]
    forms += ["select({0} > 1, {1}, {0})", "({}**2 - {})"]
    return st.builds(str.format, st.sampled_from(forms), inner, inner)


leaves = st.sampled_from([*NAMES, *NAMES, "1", "2", "3", "(-2)"])
exprs = st.recursive(leaves, _compound, max_leaves=3)
_comparisons = st.builds("{} {} {}".format, exprs, st.sampled_from(["==", "!=", "<", "<=", ">="]), exprs)
claims = st.one_of(
    _comparisons,
    st.builds("{} % {} == {}".format, st.sampled_from(NAMES), st.integers(2, 3), st.integers(0, 1)),
    st.builds("broadcastable({}, {})".format, st.sampled_from(NAMES), exprs),
    st.builds("{} {} {}".format, _comparisons, st.sampled_from(["and", "or"]), _comparisons),
)
fact_lists = st.lists(claims, max_size=3)
lows = st.sampled_from([0, 0, 1, -2])


def build(facts, low=0, high=4):
    """A context over `NAMES` with the facts that it accepts, and all its models."""
    context = Context()
    for name in NAMES:
        context.declare(name, low, high)
    models = [dict(zip(NAMES, point, strict=True)) for point in itertools.product(range(low, high + 1), repeat=3)]
    for fact in facts:
        with contextlib.suppress(Conflict):
            context.assume(fact, label=f"from {fact}")
            models = [model for model in models if value(fact, model)]
    return context, models
