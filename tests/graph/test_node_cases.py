import pytest


@pytest.mark.slow
def test_onnx_node_cases_with_symbolic_inputs():
    from benchmarks.graph_nodes import cases, sweep

    outcomes = sweep(cases())
    assert outcomes["wrong"] == {}
    assert len(outcomes["exact"]) >= 19 * len(outcomes["opaque"]) > 0
