"""The time from nothing to a first answer, beside `import sympy`: `python -m benchmarks.startup`."""

import statistics
import subprocess
import sys

_RUNS = 9
_PROGRAMS = {
    "`import sympy`": "import sympy",
    "`import dimsolve` and a first answer": "import dimsolve; assert dimsolve.Context().check('(8*k) % 4 == 0')",
}


def seconds(program):
    timed = f"import time; start = time.process_time(); {program}; print(time.process_time() - start)"
    return float(subprocess.run([sys.executable, "-c", timed], capture_output=True, check=True).stdout)


def table():
    samples = [[seconds(program) for program in _PROGRAMS.values()] for _ in range(_RUNS)]
    medians = [statistics.median(column) for column in zip(*samples, strict=True)]
    rows = [
        f"| {title} | {1000 * s:.0f} ms | {s / medians[0]:.2f} |" for title, s in zip(_PROGRAMS, medians, strict=True)
    ]
    return "\n".join(["| | time | ratio |", "| --- | ---: | ---: |", *rows])


if __name__ == "__main__":
    print(table())
