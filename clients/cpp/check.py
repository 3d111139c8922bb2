"""Build the C++ client and try it against services that this script starts.

    python clients/cpp/check.py [STEP...]

tests      the tests and the example, with warnings as errors and the sanitizers
consumer   a project outside the checkout, through find_package
replay     the recorded compiles, one call for each op, against the library's answers; prints time and requests
"""

from __future__ import annotations

import argparse
import contextlib
import gzip
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

from dimsolve import Context
from dimsolve.context.catalog import OPS, apply_op

SOURCE = Path(__file__).resolve().parent
BUILD = SOURCE.parents[1] / "build" / "cpp"
COMPILES = SOURCE.parents[1] / "benchmarks" / "workloads" / "compiles.jsonl.gz"


def run(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, check=True, text=True, **options)


def build(directory: Path, option: str) -> None:
    run("cmake", "-S", SOURCE, "-B", directory, f"-D{option}=ON", "--log-level=WARNING")
    run("cmake", "--build", directory, "--parallel", os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"))


def expect_ending(printed: str, ending: str) -> None:
    print(printed, end="")
    if not printed.endswith(ending):
        sys.exit(f"expected the output to end with {ending!r}")


@contextlib.contextmanager
def service(token: str = "") -> Iterator[str]:
    """The URL of a new service, with a database of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w+") as log:
        settings = {"DIMSOLVE_DATABASE_URL": f"sqlite:///{scratch}/contexts.db", "DIMSOLVE_TOKENS": token}
        command = [sys.executable, "-m", "dimsolve_app", "serve", "--port", str(port)]
        with subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log) as process:
            try:
                yield wait_until_ready(f"http://127.0.0.1:{port}", Path(log.name))
            finally:
                process.terminate()


def wait_until_ready(url: str, log: Path) -> str:
    patience = urllib3.Retry(total=300, status_forcelist=[503], backoff_factor=0.2, backoff_max=0.2)
    try:
        urllib3.request("GET", f"{url}/readyz", retries=patience)
    except urllib3.exceptions.MaxRetryError:
        sys.exit(f"the service did not start:\n{log.read_text()}")
    return url


def tests() -> None:
    build(BUILD / "tests", "DIMSOLVE_BUILD_TESTS")
    token = secrets.token_hex(16)
    with service(token) as url:
        run(BUILD / "tests" / "client_tests", env=os.environ | {"DIMSOLVE_URL": url, "DIMSOLVE_TOKEN": token})
    with service() as url:
        printed = run(BUILD / "tests" / "remove_broadcasts", url, stdout=subprocess.PIPE).stdout
    expect_ending(printed, "masked = add scores wide_mask : [batch, total]\nremoved 1 of 2 broadcasts\n")


def consumer() -> None:
    with tempfile.TemporaryDirectory() as scratch, service() as url:
        staging, prefix, project = (Path(scratch, name) for name in ("staging", "prefix", "project"))
        run("cmake", "-S", SOURCE, "-B", staging, "--log-level=WARNING")
        run("cmake", "--install", staging, "--prefix", prefix, stdout=subprocess.DEVNULL)
        shutil.rmtree(staging)
        shutil.copytree(SOURCE / "tests" / "consumer", project)
        run("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}", "--log-level=WARNING")
        run("cmake", "--build", project / "build")
        expect_ending(run(project / "build" / "consumer", url, stdout=subprocess.PIPE).stdout, "1 batch\n")


def replay() -> None:
    build(BUILD / "replay", "DIMSOLVE_BUILD_REPLAY")
    recorded = gzip.decompress(COMPILES.read_bytes()).decode()
    with service() as url:
        printed = run(BUILD / "replay" / "replay", url, input=recorded, stdout=subprocess.PIPE).stdout
    cases = zip(recorded.splitlines(), printed.splitlines(), strict=True)
    rows = [compare(json.loads(case), json.loads(replayed)) for case, replayed in cases]
    names, *columns = zip(*rows, strict=True)
    print(f"{'compile':<36}{'ops':>7}{'requests':>10}{'widened':>9}{'differ':>8}{'C++ s':>8}{'library s':>11}")
    total: tuple[Any, ...] = (f"all {len(names)}", *map(sum, columns))
    for row in [*rows, total]:
        print("{:<36}{:>7}{:>10}{:>9}{:>8}{:>8.2f}{:>11.2f}".format(*row))
    if any(row.differ for row in rows):
        sys.exit("the C++ client's answers differ from the library's")


class Row(NamedTuple):
    name: str
    ops: int
    requests: int
    widened: int  # bounds past 64 bits, which the client must widen
    differ: int
    seconds: float
    library_seconds: float


def compare(case: dict[str, Any], replayed: dict[str, Any]) -> Row:
    """Each answer that differs from the library's is also printed."""
    ops = [{key: op[key] for key in op if key == "op" or key in OPS[op["op"]].fields} for op in case["ops"]]
    start, context = time.perf_counter(), Context()
    results = [apply_op(context, op) for op in ops]
    seconds, widened, differ = time.perf_counter() - start, 0, 0
    for op, result, answer in zip(ops, results, replayed["answers"], strict=True):
        expected = in_64_bits(result)
        widened += expected != result
        if not answer.items() <= ({"requires": []} | expected).items():
            differ += 1
            print(f"{case['id']}: {op}: the library gives {result}, C++ gives {answer}")
    return Row(case["id"], len(ops), replayed["requests"], widened, differ, replayed["seconds"], seconds)


def in_64_bits(result: dict[str, Any]) -> dict[str, Any]:
    too_wide = {"min": (result.get("min") or 0) < -(2**63), "max": (result.get("max") or 0) >= 2**63}
    dropped = {end: None for end in too_wide if too_wide[end]}
    return result | dropped | {"exact": False} if dropped else result


def main() -> None:
    steps = {"tests": tests, "consumer": consumer, "replay": replay}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="(default: all)")
    chosen = parser.parse_args().steps or list(steps)
    if unknown := set(chosen) - set(steps):
        parser.error(f"there is no step {min(unknown)!r}")
    try:
        for name in chosen:
            steps[name]()
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
