"""`Context.run` and `Context.batch`, which behave as the client's do."""

import pytest

from dimsolve import Conflict, Context, DimsolveError, InvalidInput


def assume(fact):
    return {"op": "assume", "fact": fact}


def test_a_conflict_is_a_result_and_the_batch_goes_on():
    results = Context().run([assume("n > 4"), assume("n < 2"), {"op": "bounds", "expr": "n"}])
    assert [result.get("ok") for result in results] == [True, False, None]
    assert results[2]["min"] == 5


@pytest.mark.parametrize(
    "bad",
    [{"op": "check", "claim": "n >"}, {"op": "restore", "name": "nowhere"}, {"op": "declare", "name": "n", "min": -1}],
)
def test_a_malformed_op_anywhere_applies_nothing(bad):
    context, heard = Context(), []
    context.on_substitution(heard.append)
    with pytest.raises(InvalidInput) as refused:
        context.run([{"op": "checkpoint", "name": "c"}, assume("n == 4"), bad])
    assert (refused.value.op_index, context.export(), heard) == (2, [], [])


def test_an_atomic_batch_that_meets_a_conflict_brings_back_what_it_restored():
    context = Context()
    context.checkpoint("start")
    context.tensor("x", ["n"])
    context.assume("n == 8")
    before = context.export()
    ops = [{"op": "restore", "name": "start"}, {"op": "release", "name": "start"}, assume("n > 9"), assume("n < 9")]
    assert context.run([*ops, assume("m > 1")], atomic=True)[-1]["ok"] is False
    assert (context.export(), context.shape("x").shape) == (before, (8,))
    context.restore("start")
    assert context.check("n == 8").verdict == "sometimes"


def test_a_batch_block_runs_at_its_end_and_raises_its_first_conflict():
    context, heard = Context(), []
    context.on_substitution(heard.append)
    with pytest.raises(Conflict, match="n == 3"), context.batch() as batch:
        batch.add_equal("n", 4)
        batch.assume("n == 3")
        even = batch.check("n % 2 == 0")
        with pytest.raises(DimsolveError, match="no result"):
            even.result()
    assert even.result() == context.check("n % 2 == 0")
    assert [(each.symbol, each.expr) for each in heard] == [("n", "4")]
