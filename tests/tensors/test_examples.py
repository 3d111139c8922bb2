import math
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def longest_context(degree):
    return (24 * 2**30 + 68 * 10**9 // -degree) // (60 * 2 * 16 * (48 // degree) * 128 * 2)


OUTPUT = {
    "vector_width.py": [
        "rows of head_dim*heads: vectors of 8",
        "vectors of 16 if heads % 4 == 0",
        "vectors of 16 if head_dim % 8 == 0",
    ],
    "fuse_loops.py": [
        "one loop can cover both: True",
        "the add can run in place: sometimes",
        "kernel for batch == mask_batch: [batch, queries, keys]",
        "kernel for batch == 1 and mask_batch != 1: [mask_batch, queries, keys]",
        "kernel for mask_batch == 1 and batch != 1: [batch, queries, keys]",
    ],
    "kv_cache.py": [
        "attention always has a key: True",
        f"next cache: (2, 8, 100, 64) of {2 * 8 * 100 * 64 * 2} bytes",
        "refused: 'total <= 4096' (position table) does not hold for {'tokens': [2, 1], 'past_keys': [2, 8, 4096, 64]}",
    ],
    "kernel_indices.py": [
        "3x3 convolution with stride 2 and padding 1, in blocks of 8 rows",
        "  drop 8*block < out_h",
        "  keep 8*block + y < out_h, unless out_h % 8 == 0",
        "  keep 2*(8*block + y) + r - 1 >= 0",
        f"  shared tile: {2 * 7 + 3} input rows",
        "  offsets: int32",
        "causal attention over 32 heads, in blocks of 64 queries and 32 keys",
        "  drop 64*q_block + q < seq",
        "  drop 32*k_block + k < seq",
        "  keep 32*k_block + k <= 64*q_block + q",
        f"  shared tile: {32 * 128} key elements",
        "  key offsets: int32",
        f"  bias offsets: int64, as (head*seq + q)*seq can overflow; int32 if seq <= {math.isqrt(2**31 // 32)}",
    ],
    "shard_degree.py": [f"degree {degree}: up to {longest_context(degree)} tokens" for degree in (8, 12, 16)],
}


@pytest.mark.parametrize("name", OUTPUT)
def test_an_example_prints_the_right_answers(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == OUTPUT[name]
