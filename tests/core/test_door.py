"""What the layers above use of `Solver`."""

from dimsolve.decide.solver import Solver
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
