"""Prometheus metrics. With several workers they are summed through files in `PROMETHEUS_MULTIPROC_DIR`."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

_REQUESTS = Counter("dimsolve_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "dimsolve_request_seconds",
    "Time taken to answer a request.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 30, 120),
)
_DECISIONS = Counter("dimsolve_decisions", "Checks answered, by the step that decided.", ["step"])
REBUILDS = Counter("dimsolve_context_rebuilds", "Contexts rebuilt from the start of their log.")
_ANSWERS = Counter("dimsolve_unstored_answers", "Answers for unstored contexts, by where they came from.", ["source"])
ANSWER_HITS = _ANSWERS.labels("cache")
ANSWER_MISSES = _ANSWERS.labels("solver")
ANSWERS_READ_AHEAD = _ANSWERS.labels("ahead")
STATES_UNKNOWN = Counter("dimsolve_unstored_unknown_states", "Requests whose client had to send its history.")
OPS_REPLAYED = Counter("dimsolve_unstored_replayed_ops", "Ops applied to bring a solver up to its client.")
UNSTORED_BYTES = Gauge(
    "dimsolve_unstored_bytes", "The estimated size of the caches.", ["cache"], multiprocess_mode="livesum"
)
WRITE_RACES = Counter("dimsolve_write_races", "Batches run again because another replica wrote first.")
WORKER_STOPS = Counter("dimsolve_worker_stops", "Worker processes ended.", ["kind", "cause"])


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, durations = _request_series(method, route, status)
    requests.inc()
    durations.observe(seconds)


def count_decisions(steps: Mapping[str, int]) -> None:
    for step, count in steps.items():
        _decision_series(step).inc(count)


# `labels` costs more than an easy question does, so each series is looked up once.
@functools.cache
def _request_series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)


@functools.cache
def _decision_series(step: str) -> Counter:
    return _DECISIONS.labels(step)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
