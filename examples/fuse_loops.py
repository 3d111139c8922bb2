"""Fuse an elementwise add with the loop that reads it: one kernel for each way that the operands can broadcast."""

import dimsolve

context = dimsolve.Context(default_min=1)
context.tensor("scores", ["batch", "queries", "keys"], "float32", "input")
context.tensor("mask", ["mask_batch", 1, "mask_keys"], "float32", "input")
context.add_gt_one("keys", label="softmax")
context.add_gt_one("mask_keys", label="padding")

context.tensor("masked", context.broadcast_shapes(["scores", "mask"], label="add").shape)
context.tensor("rows", context.reshape("masked", [-1, "keys"], label="flatten").shape)

print("one loop can cover both:", bool(context.same_numel("masked", "rows")))
print("the add can run in place:", context.same_shape("masked", "scores").verdict)
for case in context.cases(context.shape("masked").shape).cases:
    print(f"kernel for {' and '.join(case.when)}: [{', '.join(case.exprs)}]")
