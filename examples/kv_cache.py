"""Compile one graph for prefill and decode, and guard it at run time."""

import dimsolve

context = dimsolve.Context()
context.tensor("tokens", ["batch", "seq"], "int64", "input")
context.tensor("past_keys", ["batch", 8, "past", 64], "float16", "input")
context.assume("total == past + seq", label="concat")
context.tensor("keys", ["batch", 8, "total", 64], "float16", "output")
context.assume("total <= 4096", label="position table")

prefill, decode = context.fork(), context.fork()
prefill.assume("past == 0 and seq >= 1")
decode.assume("seq == 1")
either = dimsolve.join(prefill, decode)
print("attention always has a key:", bool(either.check("total >= 1")))

step = either.bind({"tokens": [2, 1], "past_keys": [2, 8, 99, 64]}, exprs=[either.shape("keys").bytes])
print("next cache:", step.shapes["keys"], "of", step.values[0], "bytes")

# The emitted code needs nothing from dimsolve, so it can ship with the compiled model.
shipped = {}
exec(either.guards("python").code, shipped)
try:
    shipped["check_shapes"]({"tokens": (2, 1), "past_keys": (2, 8, 4096, 64)})
except ValueError as refusal:
    print("refused:", refusal)
