"""How `join`, `guards` and `fork` grow with a context's size: `python -m benchmarks.analyses`. Times are CPU time."""

import argparse
import gc
import time

import dimsolve


def timed(action):
    gc.collect()  # or the larger runs pay for freeing the contexts of earlier ones
    start = time.process_time()
    result = action()
    return time.process_time() - start, result


def chain(links, gap):
    context = dimsolve.Context()
    for i in range(links):
        context.assume(f"x{i} + {gap} <= x{i + 1}")
    return context


def join_of_chains(links):
    arms = chain(links, 1), chain(links, 2)
    seconds, joined = timed(lambda: dimsolve.join(*arms))
    assert joined.check(f"x{links - 1} < x{links} and x{links} >= {links}")
    assert joined.check("x0 + 2 <= x1").verdict == "sometimes"
    return seconds


def model_inputs(tensors):
    """Each input shares the batch, and has a length of its own that is aligned, limited and no less than the last."""
    context = dimsolve.Context()
    for i in range(tensors):
        context.tensor(f"input{i}", ["batch", f"n{i}", f"2*m{i} + 1"], "float32", "input")
        context.assume(f"n{i} % 8 == 0 and n{i} <= 4096 and m{i} <= n{i}")
    return context


def guards_of_inputs(tensors):
    context = model_inputs(tensors)
    seconds, guards = timed(lambda: context.guards("python"))
    assert not guards.unchecked
    assert guards.code.count("if not (") == 5 * tensors - 1
    return seconds


def fork_of_inputs(tensors):
    return timed(model_inputs(tensors).fork)[0]


WORK = {
    "`join` of two chains of {} links": (join_of_chains, 100, 1_000),
    "`guards` for {} tensors": (guards_of_inputs, 100, 1_000),
    "`fork` with {} tensors": (fork_of_inputs, 100, 1_000),
}


def table():
    rows = ["| work | small | ten times as large | ratio |", "| --- | ---: | ---: | ---: |"]
    for title, (work, small, large) in WORK.items():
        work(3)  # loads the modules
        first, second = (min(work(size) for _ in range(3)) for size in (small, large))
        sizes = title.format(f"{small:,} and {large:,}")
        rows.append(f"| {sizes} | {first:.3g} s | {second:.3g} s | {second / first:.1f} |")
    return "\n".join(rows)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(table())
