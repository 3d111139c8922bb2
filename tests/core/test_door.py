"""What the layers above use of `Solver`."""

import pytest

from dimsolve.decide.solver import Solver
from dimsolve.expr.syntax import symbol
from dimsolve.expr.syntax.printer import show


def solver_with(*facts):
    solver = Solver()
    for fact in facts:
        solver.assume(solver.parser.claim(fact))
    return solver


def proves(solver, claim):
    return solver.proves(solver.parser.claim(claim))


def test_a_copy_is_independent_and_keeps_checkpoints():
    source = solver_with("a == b", "b % 4 == 1", "c <= a*b")
    notes = source.trail.table("notes")
    source.scopes.checkpoint("before")
    source.assume(source.parser.claim("a + c <= 9"))
    source.trail.set(notes, "x", 1)
    copy = Solver()
    copy.copy_from(source)
    source.assume(source.parser.claim("c == 3"))
    assert proves(copy, "b + c <= 9")
    assert not proves(copy, "c == 3")
    assert copy.trail.table("notes") == {"x": 1}

    copy.scopes.restore("before")
    assert not proves(copy, "b + c <= 9")
    assert proves(copy, "a % 2 == 1 and c <= a*a")
    assert (len(copy.entries), copy.trail.table("notes")) == (3, {})
    assert proves(source, "b <= 6")
    assert notes == {"x": 1}


def test_expand_and_evident_range_use_the_facts():
    solver = solver_with("total == past + seq", "1 <= seq <= 8", "past <= 4")
    terms = solver.expand(solver.parser.expression("2*total*(h // 2) + 1"))
    shown = {tuple(sorted(map(show, factors))): times for factors, times in terms.items()}
    assert shown == {("h // 2", "past"): 2, ("h // 2", "seq"): 2, (): 1}
    assert solver.evident_range(solver.parser.expression("total")) == (1, 12)


def test_an_atomic_block_that_raises_brings_back_what_it_restored_away():
    solver = solver_with("a <= 9")
    solver.scopes.checkpoint("early")
    solver.declare(symbol("k"), None, None)
    solver.assume(solver.parser.claim("a == 2*b and a + c <= 7"))
    solver.scopes.checkpoint("late")
    before = solver.stores(), solver.scopes.checkpoints.copy()
    with pytest.raises(KeyError), solver.atomic():
        solver.assume(solver.parser.claim("c == 1"))
        with solver.atomic():
            solver.scopes.restore("early")
        assert proves(solver, "k >= 0")
        solver.assume(solver.parser.claim("a == 9"))
        solver.scopes.checkpoint("inside")
        raise KeyError
    assert (solver.stores(), solver.scopes.checkpoints) == before
    assert proves(solver, "b <= 3")
    assert not proves(solver, "k >= 0")
    solver.scopes.restore("early")
    assert not proves(solver, "b <= 3")
