"""Times the workload before any profiler has run, since a process stays slower afterwards."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

Call = Callable[[], object]

# TorchScript optimises during as many as its first 20 calls, which can look stable while they last.
_SETTLING_CALLS = 24
_SETTLING_SECONDS = 60.0
_WINDOW_SECONDS = 0.1
_WINDOW_CALLS = 3
_WARMUP_SECONDS = 5.0
_FEWEST_CALLS = 6
_TOLERANCE = 0.1
_ATTEMPTS = 3
# A longer measurement outweighs its own start, and is too costly to repeat.
_LONGEST_REPEATED_SECONDS = 15.0


@dataclass
class Timings:
    latencies: list[float]
    seconds: float


def time_calls(call: Call, calls: int, seconds: float = 0.0) -> Timings:
    """Call at least `calls` times and for at least `seconds`."""
    latencies: list[float] = []
    began = now = perf_counter()
    while len(latencies) < calls or now - began < seconds:
        before = perf_counter()
        call()
        now = perf_counter()
        latencies.append(now - before)
    return Timings(latencies, now - began)


def warm_up(call: Call) -> int:
    """Call until three windows in a row agree, or time is up; return the number of calls."""
    calls, deadline = 0, perf_counter() + _SETTLING_SECONDS
    while calls < _SETTLING_CALLS and perf_counter() < deadline:
        call()
        calls += 1
    medians: list[float] = []
    deadline = perf_counter() + _WARMUP_SECONDS
    while (len(medians) < 3 or not _agree(medians[-3:])) and perf_counter() < deadline:
        window = time_calls(call, _WINDOW_CALLS, _WINDOW_SECONDS).latencies
        medians.append(statistics.median(window))
        calls += len(window)
    return calls


def measure(call: Call, batch_size: int, seconds: float, requests: int | None) -> dict[str, Any]:
    warmup_calls = warm_up(call)
    for attempt in range(1, _ATTEMPTS + 1):
        timings = time_calls(call, requests) if requests else time_calls(call, _FEWEST_CALLS, seconds)
        stable = _is_steady(timings.latencies)
        if stable or attempt == _ATTEMPTS or timings.seconds > _LONGEST_REPEATED_SECONDS:
            break
        warmup_calls += len(timings.latencies)
    ordered = sorted(1000 * latency for latency in timings.latencies)
    percentiles = {f"p{rank}": _percentile(ordered, rank) for rank in (50, 90, 95, 99)}
    return {
        "latencyMs": {**percentiles, "min": ordered[0], "max": ordered[-1], "mean": statistics.fmean(ordered)},
        "throughput": batch_size * len(ordered) / timings.seconds,
        "batchSize": batch_size,
        "calls": len(ordered),
        "warmupCalls": warmup_calls,
        "stable": stable,
    }


def _agree(medians: list[float]) -> bool:
    return max(medians) <= min(medians) * (1 + _TOLERANCE)


def _is_steady(latencies: list[float]) -> bool:
    third = max(1, len(latencies) // 3)
    return _agree([statistics.median(latencies[:third]), statistics.median(latencies[-third:])])


def _percentile(ordered: list[float], rank: float) -> float:
    position = (len(ordered) - 1) * rank / 100
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)
