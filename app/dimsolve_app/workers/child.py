"""A worker process: `python -m dimsolve_app.workers.child MODULE:FUNCTION SOCKET MEMORY_BYTES`.

It calls the function on each message from the socket and sends back the result. An exception
ends the process, which the service reports as a lost worker.
"""

from __future__ import annotations

import contextlib
import os
import pkgutil
import resource
import sys
import threading
import warnings
from multiprocessing.connection import Connection

_CALLS_PER_LIFE = 2000
_NICENESS = 10  # the service's easy questions come before any worker's hard one


def main(target: str, socket: int, memory_bytes: int) -> None:
    threading.Thread(target=_exit_with_service, daemon=True).start()
    os.nice(_NICENESS)
    sys.set_int_max_str_digits(0)
    warnings.simplefilter("ignore")  # standard error is the service's log, which is JSON
    _cap_memory(memory_bytes)
    function = pkgutil.resolve_name(target)
    with Connection(socket) as connection, contextlib.suppress(EOFError, ConnectionError):
        connection.send("ready")
        for calls in range(1, _CALLS_PER_LIFE + 1):
            result = function(connection.recv())
            worn_out = calls == _CALLS_PER_LIFE or _resident_bytes() > memory_bytes // 4
            connection.send((result, worn_out))


def _exit_with_service() -> None:
    """The service holds standard input open, so it ends when the service does, however that happens."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _cap_memory(most: int) -> None:
    if sys.platform == "linux":  # other systems do not enforce the limit
        inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
        cap = most if inherited == resource.RLIM_INFINITY else min(most, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def _resident_bytes() -> int:
    if sys.platform != "linux":
        return 0
    with open("/proc/self/statm") as statistics:  # getrusage would report the peak of the service that forked us
        return int(statistics.read().split()[1]) * resource.getpagesize()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
