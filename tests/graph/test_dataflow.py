from dimsolve.graph.core.dataflow import FlowGraph, solve


def union(states):
    return frozenset().union(*states)


def branches(*arms):
    graph = FlowGraph()
    split = graph.split(0)
    graph.merge(*[graph.bind(arm, split) for arm in arms])
    return graph


def test_arms_are_merged():
    graph = branches("a", "b")
    states = solve(graph, frozenset("x"), lambda name, state: state | {name}, union)
    assert states[graph.exit] == {"x", "a", "b"}


def test_an_arm_that_cannot_complete_adds_nothing():
    graph = branches("a", "b")
    states = solve(graph, frozenset(), lambda name, state: state | {name} if name == "b" else None, union)
    assert states[graph.exit] == {"b"}


def test_a_loop_runs_to_its_fixpoint():
    graph = FlowGraph.loop("step")
    states = solve(graph, frozenset({0}), lambda _, state: frozenset((n + 2) % 10 for n in state), union)
    assert states[graph.exit] == {0, 2, 4, 6, 8}


def test_liveness_runs_backward_around_a_loop():
    graph = FlowGraph.loop(({"total"}, {"total", "step"}))
    states = solve(
        graph, frozenset({"result"}), lambda binding, live: live - binding[0] | binding[1], union, backward=True
    )
    assert states[0] == {"result", "total", "step"}
