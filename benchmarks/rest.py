"""The recorded compiles over REST, one call an op, beside TVM in process: `python -m benchmarks.rest`.

The service has its default settings, request log included, and listens on loopback. Times are by the wall clock,
since waiting is part of a round trip. The exit status is 1 if a target is missed or a verdict is not the library's.
The targets are against TVM asked thoroughly. `python clients/cpp/check.py replay` times the C++ client.
"""

import argparse
import importlib.util
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import dimsolve
from benchmarks.compiles import compiles, fields, measure
from benchmarks.peers import Tvm
from benchmarks.thorough_tvm import ThoroughTvm
from dimsolve.client import Client
from dimsolve_app.settings import Settings
from tests.service.processes import Service


class Run(NamedTuple):
    seconds: float
    verdicts: list


class Row(NamedTuple):
    title: str
    run: Run
    requests: int
    target: float | None = None


def replay(new_context, histories):
    calls = [[(op["op"], fields(op)) for op in ops] for ops in histories]
    verdicts, start = [], time.perf_counter()
    for ops in calls:
        context = new_context()
        verdicts += [getattr(getattr(context, name)(**arguments), "verdict", None) for name, arguments in ops]
    return Run(time.perf_counter() - start, verdicts)


def in_process():
    return replay(dimsolve.Context, compiles())


def over_rest(url, stored=False, only=slice(None)):
    with Client(url) as client:
        return replay(lambda: client.context(stored=stored), list(compiles())[only])


def apart(function, *arguments):
    """In a new process, so that nothing of the client's is warm."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def row(title, service, stored=False, target=None):
    before = service.metric("dimsolve_requests_total")
    run = apart(over_rest, service.url, stored)
    return Row(title, run, round(service.metric("dimsolve_requests_total") - before) - 1, target)


def rows():
    yield Row("the library, in process", apart(in_process), 0)
    with tempfile.TemporaryDirectory() as folder:
        with Service(folder) as service:
            yield row("unstored, new service", service, target=3)
            yield row("unstored, again from a new client", service, target=10)
        with Service(folder, socket=f"{folder}/socket") as service:
            yield row("unstored, new service, Unix socket", service)
        with Service(folder) as service:
            yield row("stored", service, stored=True, target=1)


def speed():
    peers = (ThoroughTvm, Tvm) if importlib.util.find_spec(Tvm.module) else ()
    runs = [apart(measure, peer, True) for peer in peers]
    print("| client | requests | time | times as fast as TVM: thorough, plain | target | other verdicts |")
    print("| --- |" + " ---: |" * 5)
    for run in runs:
        print(f"| {run.title}, in process, deciding {run.decided:,} checks | | {run.seconds:.2f} s | | | {run.wrong} |")
    if not runs:
        print("| TVM is not installed | | | | | |")
    met, library = True, None
    for title, run, requests, target in rows():
        library = library or run
        differing = sum(ours != theirs for ours, theirs in zip(run.verdicts, library.verdicts, strict=True))
        ratios = [peer.seconds / run.seconds for peer in runs]
        shown = ", ".join(f"{ratio:.1f}" for ratio in ratios)
        print(f"| {title} | {requests:,} | {run.seconds:.2f} s | {shown} | {target or ''} | {differing} |", flush=True)
        met &= not differing and not (ratios and target and ratios[0] < target)
    return met


def memory(clients=8):
    """Different compiles at once, each from a process of its own."""
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        idle = service.memory()
        with ProcessPoolExecutor(clients, multiprocessing.get_context("spawn")) as pool:
            for run in [pool.submit(over_rest, service.url, False, slice(i, i + 1)) for i in range(clients)]:
                run.result()
        peak, estimate = service.memory("VmHWM"), service.metric("dimsolve_unstored_bytes")
    setting = Settings.model_fields["unstored_bytes"].default
    print(
        f"\n{clients} compiles at once: the service peaked at {peak / 2**20:.0f} MiB against a setting of "
        f"{setting / 2**20:.0f} MiB. It grew by {(peak - idle) / 2**20:.0f} MiB and counted {estimate / 2**20:.0f} MiB."
    )
    return peak <= setting


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["speed", "memory"])
    only = parser.parse_args().only
    met = [part() for part in (speed, memory) if only in (None, part.__name__)]
    sys.exit(not all(met))
