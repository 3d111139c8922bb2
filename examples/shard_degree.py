"""List the tensor-parallel degrees that divide the heads and fit a device, and the context length each allows."""

import dimsolve

DEVICE_BYTES = 24 * 2**30
WEIGHT_BYTES = 68 * 10**9

context = dimsolve.Context(default_min=1)
context.assume("degree*local_heads == 48", label="whole heads on each device")
context.tensor("cache", [60, 2, 16, "local_heads", "seq", 128], "bfloat16")  # layers, keys and values, batch, ...
context.assume(f"ceildiv({WEIGHT_BYTES}, degree) + {context.shape('cache').bytes} <= {DEVICE_BYTES}", label="memory")

for degree in context.values("degree", given=["seq == 4096", "degree <= 16"]).values:
    print(f"degree {degree}: up to {context.bounds('seq', given=[f'degree == {degree}']).max} tokens")
