"""`region` beside TVM's `Analyzer.int_set`: `python -m benchmarks.indices`.

A region is tight when, at each of many sampled sizes, its ends are those found by running the loops.
Each time is the best of a few runs, each on a new context.
"""

import argparse
import random
import statistics
import time
from typing import NamedTuple

import dimsolve
from benchmarks.index_cases import CASES
from benchmarks.peers import Tvm
from dimsolve.expr.syntax import Parser, call, evaluate, holds

_LEAST = {"past": 0, "pad": 0, "off": 0, "step": None, "jump": None}
_MOST_ITERATIONS = 6_000
_RUNS = 3
_read = Parser().read


class Case:
    def __init__(self, expr, loops, *facts):
        self.expr, self.facts = expr, list(facts)
        self.loops = [dict(zip(("name", "extent", "min"), loop.split(":"), strict=False)) for loop in loops.split("; ")]
        self.limits = {loop["name"]: (_read(loop.get("min", "0")), _read(loop["extent"])) for loop in self.loops}
        trees = [_read(expr), *map(_read, facts), *(end for ends in self.limits.values() for end in ends)]
        names = {name: None for tree in trees for name in tree.names if name not in self.limits}
        self.sizes = {name: _LEAST.get(name, 1) for name in names}

    def context(self):
        context = dimsolve.Context()
        for name, least in self.sizes.items():
            context.declare(name, least)
        return context

    def truths(self, samples=40):
        """Sampled sizes that have an iteration, each with the least and greatest value there."""
        rng, found = random.Random(0), {}
        for _ in range(samples):
            most = rng.choice([2, 4, 9, 20, 70])
            sizes = {name: rng.randint(-most if low is None else low, most) for name, low in self.sizes.items()}
            if (key := tuple(sizes.items())) not in found:
                found[key] = [evaluate(_read(self.expr), at) for at in self._iterations(sizes)]
        return [(dict(key), min(values), max(values)) for key, values in found.items() if values]

    def _iterations(self, sizes):
        points = [sizes]
        for name, (first, extent) in self.limits.items():
            ranges = [range(start := evaluate(first, at), start + evaluate(extent, at)) for at in points]
            if sum(map(len, ranges)) > _MOST_ITERATIONS:
                return []
            points = [at | {name: index} for at, indices in zip(points, ranges, strict=True) for index in indices]
        return [at for at in points if all(holds(_read(fact), at) for fact in self.facts)]


def grade(ends_at, truths):
    """`ends_at` gives a region's ends at some sizes, with None for an open one."""
    found = [(*ends_at(sizes), least, most) for sizes, least, most in truths]
    if any((low is not None and low > least) or (high is not None and high < most) for low, high, least, most in found):
        return "wrong"
    return "tight" if all((low, high) == (least, most) for low, high, least, most in found) else "loose"


class TvmRegions(Tvm):
    """Loops are bound to the analyzer, as its passes bind them, and relaxed from the innermost out."""

    def __init__(self, case):
        super().__init__()
        ir = self.ir
        self.functions |= {"ceildiv": ir.ceildiv, "truncdiv": ir.truncdiv, "abs": lambda x: ir.max(x, x * -1)}
        for name, least in case.sizes.items():
            self.declare(name, least, None)
        self.symbols |= {name: ir.Var(name, "int64") for name in case.limits}
        self.case = case

    def build(self, node):
        return self.functions["abs"](self.build(node.args[0])) if node.op == "abs" else super().build(node)

    def candidates(self):
        """Both ways to ask: with a map of the loops' domains, and with the loops bound. The better one counts."""
        import tvm

        limits = {self.symbols[name]: ends for name, ends in self.case.limits.items()}
        for fact in self.case.facts:
            self.assume(_read(fact))
        domains = {
            var: self.sym.IntervalSet(self.build(first), self.build(call("+", first, extent, -1)))
            for var, (first, extent) in limits.items()
        }
        expr = self.build(_read(self.case.expr))
        yield self.analyzer.int_set(expr, domains)
        for var, ends in limits.items():
            self.analyzer.bind(var, tvm.ir.Range.from_min_extent(*map(self.build, ends)))
        yield self.analyzer.int_set(self.analyzer.simplify(expr), domains)
        yield self.analyzer.int_set(expr)

    def ends_at(self, region, sizes):
        known = self.sym.Analyzer()
        for name, size in sizes.items():
            known.bind(self.symbols[name], self.constant(size))
        ends = [known.simplify(end) if "_inf" not in str(end) else None for end in (region.min_value, region.max_value)]
        return [end.value if isinstance(end, self.ir.IntImm) else None for end in ends]


class Outcome(NamedTuple):
    region: dimsolve.Region
    ours: str
    tvm: str
    region_seconds: float
    fits_seconds: float
    check_seconds: float


def first_time(case, question):
    def once():
        context = case.context()
        start = time.process_time()
        question(context, given=case.facts, loops=case.loops)
        return time.process_time() - start

    return min(once() for _ in range(_RUNS))


def our_grade(case, truths):
    region = case.context().region(case.expr, case.loops, given=case.facts)
    ends = [end and _read(end) for end in (region.min, region.max)]
    found = grade(lambda sizes: [end and evaluate(end, sizes) for end in ends], truths)
    return region, "wrong" if region.exact and found != "tight" else "exact" if region.exact else found


def measure(case):
    truths, tvm = case.truths(), TvmRegions(case)
    grades = [grade(lambda sizes, r=region: tvm.ends_at(r, sizes), truths) for region in tvm.candidates()]
    tvm.close()
    return Outcome(
        *our_grade(case, truths),
        min(grades, key=["tight", "loose", "wrong"].index),
        first_time(case, lambda context, **nest: context.region(case.expr, **nest)),
        first_time(case, lambda context, **nest: context.fits(case.expr, "int32", **nest)),
        first_time(case, lambda context, **nest: context.check(f"0 <= {case.expr} < buffer", **nest)),
    )


def table(measured):
    rows = [
        "| index | cases | `exact` | TVM tight | only TVM tight | wrong (ours, TVM) | `region` | `fits` | `check` |",
        "| --- |" + " ---: |" * 8,
    ]
    for kind, outcomes in (measured | {"all": [o for of_kind in measured.values() for o in of_kind]}).items():
        counts = [
            len(outcomes),
            sum(o.ours == "exact" for o in outcomes),
            sum(o.tvm == "tight" for o in outcomes),
            sum(o.tvm == "tight" and o.ours != "exact" for o in outcomes),
            f"{sum(o.ours == 'wrong' for o in outcomes)}, {sum(o.tvm == 'wrong' for o in outcomes)}",
        ]
        medians = [f"{1e3 * statistics.median(o[field] for o in outcomes):.2f} ms" for field in (3, 4, 5)]
        rows.append(f"| {' | '.join(map(str, [kind, *counts, *medians]))} |")
    return "\n".join(rows)


def measure_all():
    return {kind: [measure(Case(*fields)) for fields in cases] for kind, cases in CASES.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", action="store_true", help="also print every case")
    options, measured = parser.parse_args(), measure_all()
    for kind in CASES if options.each else ():
        for fields, (region, ours, tvm, *_) in zip(CASES[kind], measured[kind], strict=True):
            print(f"{ours:6} TVM {tvm:6} {' | '.join(fields)}  ->  [{region.min}, {region.max}]")
    print(table(measured))
