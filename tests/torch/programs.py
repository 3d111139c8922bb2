"""Programs that are valid at every size and that PyTorch alone cannot export, each with a near miss.

A program takes `x` of shape `(n, 4)` and a flag. With the flag set it is the near miss: it runs at the example's
size, and at some other size in the range it raises or takes another path.
"""

import math
from typing import NamedTuple

import torch
from torch.nn import functional

PROGRAMS = {}


class Program(NamedTuple):
    function: object
    smallest: int


def program(smallest=0):
    def register(function):
        PROGRAMS[function.__name__] = Program(function, smallest)
        return function

    return register


def pad_rows(x, count):
    return functional.pad(x, (0, 0, 0, count))


@program()
def interleave(x, miss):
    return torch.cat([x[::2], x[::2] if miss else x[1::2]]) + x


@program()
def three_phases(x, miss):
    return torch.cat([x[::3], x[1::3], x[1::3] if miss else x[2::3]]) * x


@program()
def pad_to_block(x, miss):
    n = x.shape[0]
    return pad_rows(x, 6 if miss else -n % 8).view(-1, 8, 4).sum(1)


@program()
def pad_and_crop(x, miss):
    n = x.shape[0]
    return pad_rows(x, (n + (14 if miss else 15)) // 16 * 16 - n).cos()[:n] + x


@program(smallest=1)  # reshape guards on whether its input is empty
def window_softmax(x, miss):
    n = x.shape[0]
    windows = pad_rows(x, n % 4 if miss else (4 - n % 4) % 4).reshape(-1, 4, 4)
    return windows.softmax(1).reshape(-1, 4)[:n] + x


@program(smallest=1)
def pool_beside_stride(x, miss):
    return functional.avg_pool2d(x[None], (2, 1), ceil_mode=not miss)[0] + x[::2]


@program(smallest=1)
def two_convolutions(x, miss):
    kernel = torch.ones(1, 1, 3, 1)
    halved = functional.conv2d(x[None, None], kernel, stride=(2, 1), padding=(1, 0))
    quartered = functional.conv2d(halved, kernel, stride=(2, 1), padding=(1, 0))
    return quartered[0, 0] + x[int(miss) :: 4]


@program()
def down_and_up(x, miss):
    return x[int(miss) :: 2].repeat_interleave(2, dim=0)[: x.shape[0]] + x


@program()
def swap_halves(x, miss):
    n = x.shape[0]
    first, second = x.split([n // 2, n // 2 if miss else (n + 1) // 2])
    return torch.cat([second, first]) - x


@program()
def shard_three_ways(x, miss):
    n = x.shape[0]
    shards = x.split([n // 3, (n + 1) // 3, (n + (1 if miss else 2)) // 3])
    return torch.cat([shard * (rank + 1) for rank, shard in enumerate(shards)])


@program()
def whole_blocks_and_tail(x, miss):
    n = x.shape[0]
    return torch.cat([x.narrow(0, 0, n // 8 * 8).sin(), x.narrow(0, n // 8 * 8, n % (4 if miss else 8))]) + x


@program(smallest=1)
def sliding_windows(x, miss):
    n = x.shape[0]
    windows = pad_rows(x, 2 if miss else 2 + n % 2).unfold(0, 4, 2)
    return windows.amax(-1) + x[::2]


@program()
def branch_on_tiles(x, miss):
    n = x.shape[0]
    return x.relu() if (n + 31) // 32 * 32 - n < (31 if miss else 32) else -x


@program()
def stride_beside_ceiling(x, miss):
    return x[::3] + x.new_ones((math.floor if miss else math.ceil)(x.shape[0] / 3), 4)


@program(smallest=4)
def resize_beside_integer_size(x, miss):
    tenths = 7 if miss else 6  # 90 * 0.7 is just under 63
    return functional.interpolate(x.t()[None], scale_factor=tenths / 10)[0].t() + x[: tenths * x.shape[0] // 10]


@program()
def masked_rows_branch(x, miss):
    kept = x[x[:, 0] > 0]
    u = kept.shape[0]
    return kept * 2 if (u + (6 if miss else 7)) // 8 * 8 >= u else kept


@program()
def masked_rows_in_blocks(x, miss):
    kept = x[x[:, 0] > 0]
    padded = pad_rows(kept, kept.shape[0] % 4 if miss else -kept.shape[0] % 4)
    return padded.sum(0) if padded.shape[0] % 4 == 0 else padded.mean(0)
