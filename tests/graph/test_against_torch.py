import pytest

from benchmarks.graph_truth import value_of
from dimsolve.graph import infer

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
pytest.importorskip("transformers")

PRODUCTS = {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"}


@pytest.mark.parametrize("name", ["translator", "segmenter", "message_passing", "video_upscaler"])
def test_flops_of_matmuls_and_convolutions_equal_pytorchs_count(name, tmp_path):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.graph_exports import ARCHITECTURES, export

    architecture = ARCHITECTURES[name]
    export(architecture, tmp_path / "model.onnx", traced=True)
    nodes = [node for node in infer(tmp_path / "model.onnx").cost.nodes if node.op in PRODUCTS]
    for sizes in architecture.sizes[:3]:
        # The counter does not see inside the fused attention kernel for the CPU.
        with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
            architecture.build().eval()(*architecture.example(sizes))
        assert sum(value_of(node.flops, sizes) for node in nodes) == counter.get_total_flops() > 0
