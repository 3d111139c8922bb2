import pytest

from benchmarks import compiles
from dimsolve import Context
from dimsolve.expr.syntax.parser import Parser


@pytest.mark.parametrize("index", range(10))
def test_a_recorded_compile_gets_every_answer(index, recorded):
    context, size = Context(), lambda text: Parser().read(text).size
    for op in recorded[index]:
        answer = getattr(context, op["op"])(**compiles.fields(op))
        if op["op"] == "check":
            assert answer.verdict == op["expect"], op
        elif op["op"] == "bounds":
            assert {"min": answer.min, "max": answer.max} == op["expect"], op
        elif op["op"] == "resolve":
            assert size(answer.expr) <= size(op["expect"]) and context.is_equal(answer.expr, op["expect"]), op


@pytest.fixture(scope="module")
def recorded():
    return list(compiles.compiles(repeats=False))
