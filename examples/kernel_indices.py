"""Lower a tiled convolution and a fused attention kernel: drop bounds checks, size the tiles, pick the index width."""

import dimsolve


def nest(**extents):
    return [{"name": name, "extent": extent} for name, extent in extents.items()]


def bounds_checks(context, loops, checks):
    """A check that holds at every iteration goes. For one that stays, say what would let it go."""
    for check in checks:
        if context.check(check, loops=loops):
            print(f"  drop {check}")
        else:
            advice = context.suggest(check, loops=loops).suggestions
            print(f"  keep {check}" + (f", unless {' and '.join(advice[0].facts)}" if advice else ""))


def tile_extent(context, index, loops):
    """The most that one block touches along an axis. The block's own number is a plain symbol here."""
    region = context.region(index, loops)
    return context.bounds(f"({region.max}) - ({region.min}) + 1").max


def index_width(context, offset, loops):
    fits = context.fits(offset, "int32", explain=True, loops=loops)
    if fits:
        return "int32"
    return f"int64, as {fits.at} can overflow; int32 if {' and '.join(fits.suggestions[0].facts)}"


print("3x3 convolution with stride 2 and padding 1, in blocks of 8 rows")
conv = dimsolve.Context(default_min=1)
conv.assume("batch <= 32 and h <= 512 and w <= 512 and out_h == (h + 1) // 2")
rows = nest(block="ceildiv(out_h, 8)", y=8, r=3)
row = "2*(8*block + y) + r - 1"
bounds_checks(conv, rows, ["8*block < out_h", "8*block + y < out_h", f"{row} >= 0"])
conv.declare("this_block", 0)
print(f"  shared tile: {tile_extent(conv, '2*(8*this_block + y) + r - 1', nest(y=8, r=3))} input rows")
print(f"  offsets: {index_width(conv, '((b*64 + c)*h + y)*w + x', nest(b='batch', c=64, y='h', x='w'))}")

print("causal attention over 32 heads, in blocks of 64 queries and 32 keys")
attention = dimsolve.Context(default_min=1)
attention.assume("seq % 64 == 0 and seq <= 131072")
keys = nest(q_block="seq // 64", k_block="2*q_block + 2", q=64, k=32)
bounds_checks(attention, keys, ["64*q_block + q < seq", "32*k_block + k < seq", "32*k_block + k <= 64*q_block + q"])
attention.declare("this_block", 0)
key = "(32*this_block + f // 128)*128 + f % 128"
print(f"  shared tile: {tile_extent(attention, key, nest(f=32 * 128))} key elements")
print(f"  key offsets: {index_width(attention, '(head*seq + k)*128 + d', nest(head=32, k='seq', d=128))}")
print(f"  bias offsets: {index_width(attention, '(head*seq + q)*seq + k', nest(head=32, q='seq', k='seq'))}")
