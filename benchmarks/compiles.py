"""Ten recorded PyTorch compiles on dimsolve and on each peer that is installed: `python -m benchmarks.compiles`.

Every run has a process of its own, so nothing is warm. Times are CPU time.
"""

import gzip
import importlib.util
import json
import multiprocessing
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import dimsolve
from benchmarks.peers import PEERS
from dimsolve.expr.syntax.parser import Parser

WORKLOAD = Path(__file__).parent / "workloads" / "compiles.jsonl.gz"
_RECORDED_BESIDE = ("op", "expect", "truth", "torch")
_TEXT_FIELD = {"assume": "fact", "check": "claim", "resolve": "expr", "bounds": "expr"}


class Run(NamedTuple):
    title: str
    seconds: float
    checks: int
    decided: int
    wrong: int


def compiles(repeats=True):
    """Each compile's ops. Without `repeats`, a question is kept only the first time it has its answer."""
    for line in gzip.decompress(WORKLOAD.read_bytes()).splitlines():
        ops, seen = [], set()
        for op in json.loads(line)["ops"]:
            key = json.dumps([op["op"], op.get(_TEXT_FIELD.get(op["op"])), op.get("expect")])
            if repeats or "expect" not in op or key not in seen:
                ops.append(op)
            seen.add(key)
        yield ops


def fields(op):
    return {name: value for name, value in op.items() if name not in _RECORDED_BESIDE}


def on_dimsolve(ops):
    """Parsing is part of dimsolve's time."""
    calls = [(op["op"], fields(op)) for op in ops]
    start = time.process_time()
    context = dimsolve.Context()
    results = [getattr(context, name)(**arguments) for name, arguments in calls]
    return time.process_time() - start, [getattr(result, "verdict", None) for result in results]


def on_peer(make_peer, ops):
    parser = Parser()
    calls = [
        (op["op"], [parser.read(op[_TEXT_FIELD[op["op"]]])] if op["op"] in _TEXT_FIELD else _declared(op)) for op in ops
    ]
    start = time.process_time()
    peer = make_peer()
    verdicts = [getattr(peer, name)(*arguments) for name, arguments in calls]
    peer.close()
    return time.process_time() - start, verdicts


def _declared(op):
    return [op["name"], op.get("min", 0), op.get("max")] if op["op"] == "declare" else []


def measure(make_peer, repeats):
    if make_peer:
        make_peer()  # loads the peer before the clock starts
    seconds, outcomes = 0.0, Counter()
    for ops in list(compiles(repeats)):
        taken, verdicts = on_peer(make_peer, ops) if make_peer else on_dimsolve(ops)
        seconds += taken
        for op, verdict in zip(ops, verdicts, strict=True):
            if op["op"] == "check":
                outcomes["right" if verdict == op["expect"] else "unknown" if verdict == "unknown" else "wrong"] += 1
    return Run(
        make_peer.title if make_peer else "dimsolve", seconds, outcomes.total(), outcomes["right"], outcomes["wrong"]
    )


def runs(repeats):
    """dimsolve's run, then each installed peer's."""
    solvers = [None, *[peer for peer in PEERS if importlib.util.find_spec(peer.module)]]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return pool.starmap(measure, [(solver, repeats) for solver in solvers], chunksize=1)


def table(measured):
    """`measured` maps a workload's title to its runs."""
    rows = ["| workload | solver | checks decided | wrong | time | against dimsolve |", "| --- | --- |" + " ---: |" * 4]
    for title, all_runs in measured.items():
        for run in all_runs:
            decided = f"{run.decided:,} of {run.checks:,}"
            ratio = run.seconds / all_runs[0].seconds
            rows.append(f"| {title} | {run.title} | {decided} | {run.wrong} | {run.seconds:.2f} s | {ratio:.1f}× |")
    return "\n".join(rows)


def both_workloads():
    return {"as recorded": runs(repeats=True), "repeats removed": runs(repeats=False)}


if __name__ == "__main__":
    print(table(both_workloads()))
