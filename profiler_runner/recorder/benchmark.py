"""Times the workload before any profiler has run, since a process stays slower afterwards."""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter

from .contract import BenchmarkResult, Latency, Plan

Call = Callable[[], object]
Agree = Callable[[int], int]
"""Gives the number that all ranks go by, for one rank's proposal."""

# TorchScript optimises during as many as its first 20 calls, which can look stable while they last.
_SETTLING_CALLS = 24
_SETTLING_SECONDS = 60.0
_WINDOW_SECONDS = 0.1
_WINDOW_CALLS = 3
_WARMUP_SECONDS = 5.0
_FEWEST_CALLS = 6
_DEFAULT_SECONDS = 3.0
_DEFAULT_WATCHING_SECONDS = 30.0
_LONGEST_ROUND_SECONDS = 1.0
_TOLERANCE = 0.1
_ATTEMPTS = 3
# A longer measurement outweighs its own start, and is too costly to repeat.
_LONGEST_REPEATED_SECONDS = 15.0
_PARTS = 10
_MOST_MARKS = 1000


def alone(proposal: int) -> int:
    return proposal


@dataclass
class Timings:
    latencies: list[float]
    seconds: float
    ended_at: float
    """Since 1970."""

    def marks(self) -> list[tuple[float, int]]:
        elapsed = [0.0, *itertools.accumulate(self.latencies)]
        scale, count = self.seconds / (elapsed[-1] or 1), len(self.latencies)
        steps = (*range(0, count, math.ceil(count / _MOST_MARKS)), count)
        return [(self.ended_at - self.seconds + elapsed[step] * scale, step) for step in steps]

    def describe(self, batch_size: int | None, warmup_calls: int) -> BenchmarkResult:
        ordered = sorted(1000 * latency for latency in self.latencies)
        tails = {f"p{rank}": tail(ordered, rank) for rank in (90, 95, 99)}
        latency = Latency(
            percentile(ordered, 50), **tails, min=ordered[0], max=ordered[-1], mean=statistics.fmean(ordered)
        )
        parts = min(_PARTS, len(ordered))
        edges = [len(ordered) * part // parts for part in range(parts + 1)]
        pieces = [self.latencies[start:end] for start, end in itertools.pairwise(edges)]
        medians, means = ([1000 * of(piece) for piece in pieces] for of in (statistics.median, statistics.fmean))
        varies = parts > 1 and latency.p50 > 0
        return BenchmarkResult(
            latency_ms=latency,
            spread_percent=100 * statistics.stdev(medians) / latency.p50 if varies else None,
            mean_error_percent=100 * statistics.stdev(means) / math.sqrt(parts) / latency.mean if varies else None,
            p99_error_percent=100 * _standard_error(ordered, 99) / latency.p99 if latency.p99 else None,
            throughput=batch_size * len(ordered) / self.seconds if batch_size else None,
            batch_size=batch_size,
            calls=len(ordered),
            warmup_calls=warmup_calls,
            stable=self.steady,
        )

    @property
    def steady(self) -> bool:
        third = max(1, len(self.latencies) // 3)
        return _agree([statistics.median(self.latencies[:third]), statistics.median(self.latencies[-third:])])


def rounds(calls: int, seconds: float, agree: Agree) -> Iterator[int]:
    """Numbers of calls that add up to at least `calls` and `seconds`; ranks confer only between them."""
    began, done, planned = perf_counter(), 0, calls
    while planned:
        round_began = perf_counter()
        yield planned
        done, now = done + planned, perf_counter()
        # Short, since calls may have become far slower by the end of a long one.
        coming = min(began + seconds - now, _LONGEST_ROUND_SECONDS)
        planned = agree(min(done, math.ceil(coming * planned / max(now - round_began, 1e-9))) if coming > 0 else 0)


def time_calls(call: Call, calls: int, seconds: float = 0.0, agree: Agree = alone) -> Timings:
    latencies: list[float] = []
    total = 0.0
    for count in rounds(calls, seconds, agree):
        began = now = perf_counter()
        for _ in range(count):
            before = perf_counter()
            call()
            now = perf_counter()
            latencies.append(now - before)
        total += now - began
    return Timings(latencies, total, time.time())


def warm_up(call: Call, agree: Agree = alone) -> int:
    """Call until three windows in a row agree, or time is up; return the number of calls."""
    calls, deadline = 0, perf_counter() + _SETTLING_SECONDS
    while calls < _SETTLING_CALLS and agree(int(perf_counter() < deadline)):
        call()
        calls += 1
    medians: list[float] = []
    deadline = perf_counter() + _WARMUP_SECONDS
    while agree(int((len(medians) < 3 or not _agree(medians[-3:])) and perf_counter() < deadline)):
        window = time_calls(call, _WINDOW_CALLS, _WINDOW_SECONDS, agree).latencies
        medians.append(statistics.median(window))
        calls += len(window)
    return calls


def extent(plan: Plan) -> tuple[int, float]:
    """The fewest calls and seconds to time before tracing."""
    for_p99 = 100 if plan.budget and plan.budget.max_latency_p99_ms else 0
    if plan.benchmark.requests:
        return max(for_p99, plan.benchmark.requests), 0.0
    return max(for_p99, _FEWEST_CALLS), plan.benchmark.duration_seconds or _DEFAULT_SECONDS


def watching_seconds(plan: Plan) -> float:
    """For how long a script is watched in all, where that is more than its extent."""
    return 0.0 if plan.benchmark.requests or plan.benchmark.duration_seconds else _DEFAULT_WATCHING_SECONDS


def measure(call: Call, calls: int, seconds: float, agree: Agree = alone) -> tuple[Timings, int]:
    """The timings, and how many calls came before them."""
    warmup_calls = warm_up(call, agree)
    for attempt in range(1, _ATTEMPTS + 1):
        timings = time_calls(call, calls, seconds, agree)
        if agree(int(timings.steady or attempt == _ATTEMPTS or timings.seconds > _LONGEST_REPEATED_SECONDS)):
            break
        warmup_calls += len(timings.latencies)
    return timings, warmup_calls


def tail(ordered: list[float], rank: int) -> float | None:
    """A percentile, if there are enough values for one to lie beyond it."""
    return percentile(ordered, rank) if len(ordered) * (100 - rank) >= 100 else None


def percentile(ordered: list[float], rank: float) -> float:
    position = (len(ordered) - 1) * rank / 100
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def _standard_error(ordered: list[float], rank: float) -> float:
    """Of a percentile: how many values lie below the true one is binomial."""
    deviation = math.sqrt(rank * (100 - rank) / len(ordered))
    return (percentile(ordered, min(100, rank + deviation)) - percentile(ordered, rank - deviation)) / 2


def _agree(medians: list[float]) -> bool:
    return max(medians) <= min(medians) * (1 + _TOLERANCE)
