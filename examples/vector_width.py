"""Choose the widest vector that needs no remainder loop, and say what would allow a wider one."""

import dimsolve

WIDTHS = (16, 8, 4, 2, 1)

context = dimsolve.Context()
context.tensor("x", ["batch", "heads", "head_dim"], "float16", "input")
context.assume("heads % 2 == 0", label="grouped attention")
context.assume("head_dim % 4 == 0", label="rotary embedding")
_, row = context.reshape("x", ["batch", "heads*head_dim"]).shape

width = next(width for width in WIDTHS if context.check(f"({row}) % {width} == 0"))
print(f"rows of {row}: vectors of {width}")

for suggestion in context.suggest(f"({row}) % {2 * width} == 0").suggestions[:2]:
    print(f"vectors of {2 * width} if {' and '.join(suggestion.facts)}")
