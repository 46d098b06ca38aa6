"""The benchmark's logic, on a clock that the workload itself moves."""

import pytest

from profiler_runner.recorder import benchmark


@pytest.fixture
def measure(monkeypatch):
    def measure(seconds_of_call, requests=None):
        now, calls = [0.0], [0]

        def call():
            calls[0] += 1
            now[0] += seconds_of_call(calls[0])

        monkeypatch.setattr(benchmark, "perf_counter", lambda: now[0])
        timings, warmup_calls = benchmark.measure(call, *((requests, 0) if requests else (6, 3)))
        return timings.describe(8, warmup_calls)

    return measure


@pytest.mark.parametrize(("slow_calls", "slow_seconds"), [(20, 0.5), (20, 0.011), (100, 0.03)])
def test_slow_first_calls_stay_out_of_the_figures(measure, slow_calls, slow_seconds):
    result = measure(lambda call: slow_seconds if call <= slow_calls else 0.01)
    assert result.latency_ms.max == pytest.approx(10)
    assert result.throughput == pytest.approx(800) and result.stable


def test_timings_that_never_settle_are_marked(measure):
    assert not measure(lambda call: 0.01 * 1.004**call).stable


def test_percentiles_interpolate_as_numpy_does(measure):
    latency = measure(lambda call: (call % 100 + 1) / 1000, requests=100).latency_ms
    assert [getattr(latency, name) for name in ("min", "p50", "p99", "max", "mean")] == pytest.approx(
        [1, 50.5, 99.01, 100, 50.5]
    )


@pytest.mark.parametrize(
    ("calls", "given"), [(9, []), (10, ["p90"]), (99, ["p90", "p95"]), (100, ["p90", "p95", "p99"])]
)
def test_a_percentile_needs_enough_calls(measure, calls, given):
    latency = measure(lambda call: 0.01, requests=calls).latency_ms
    assert [name for name in ("p90", "p95", "p99") if getattr(latency, name)] == given
