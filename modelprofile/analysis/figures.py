"""The figures that a comparison leads with, and whether each differs by more than noise."""

import math
import statistics
from dataclasses import dataclass
from typing import Literal

from ..api.base import Record
from ..api.noise import Difference
from ..api.report import Report

FigureName = Literal["throughput", "p50", "p99", "memory", "step"]
Verdict = Literal["Better", "Worse", "WithinNoise"]
LATENCIES = ("p50", "p99", "step")


@dataclass(frozen=True)
class Measured:
    value: float
    error_percent: float | None
    """None where the run does not show it."""


class Figure(Record):
    """Throughput in samples a second, memory in MiB, and the others in milliseconds."""

    name: FigureName
    before: float | None
    after: float | None
    change_percent: float | None = None
    noise_percent: float | None = None
    """The largest change that noise explains, in the direction of this one."""
    verdict: Verdict | None = None
    """Absent where the noise is not known."""


def batch_size(report: Report) -> int | None:
    if report.benchmark:
        return report.benchmark.batch_size
    return report.tuning.best.batch_size if report.tuning and report.tuning.best else None


def differ_in_batch_size(reports: list[Report]) -> bool:
    """Only then are times given for a sample; that needs all the sizes."""
    sizes = set(map(batch_size, reports))
    return len(sizes) > 1 and all(sizes)


def measured(report: Report, per_sample: bool) -> dict[FigureName, Measured]:
    found: dict[FigureName, tuple[float | None, float | None]] = {}
    if (result := report.benchmark) and not report.traced_only:
        spread = result.spread_percent
        found = {
            "throughput": (result.throughput, spread and max(spread, result.mean_error_percent or 0)),
            "p50": (result.latency_ms.p50, spread),
            "p99": (
                result.p99,
                None if result.p99_error_percent is None else max(spread or 0, result.p99_error_percent),
            ),
            "memory": (result.peak_memory_mi_b, 0),
        }
    elif report.tuning and (best := report.tuning.best):  # The trace of that setting, with the figures of tuning.
        low, high = best.speedup_interval or (0, 0)
        error = 100 * (high - low) / 4 / best.speedup if high and best.speedup else None
        found = {
            "throughput": (best.throughput, error),
            "p50": (best.latency_p50_ms, error),
            "p99": (best.latency_p99_ms, None),
        }
    found["step"] = _traced_step(report)
    samples = (batch_size(report) or 1) if per_sample else 1
    return {
        name: Measured(value / (samples if name in LATENCIES else 1), error)
        for name, (value, error) in found.items()
        if value and value > 0
    }


def compare_figures(before: dict[FigureName, Measured], after: dict[FigureName, Measured]) -> list[Figure]:
    order: tuple[FigureName, ...] = ("throughput", "p50", "p99", "memory", "step")
    return [_figure(name, before.get(name), after.get(name)) for name in order if name in before or name in after]


def _figure(name: FigureName, before: Measured | None, after: Measured | None) -> Figure:
    figure = Figure(name=name, before=before.value if before else None, after=after.value if after else None)
    if not before or not after:
        return figure
    figure.change_percent = 100 * (after.value / before.value - 1)
    if before.error_percent is not None and after.error_percent is not None:
        costs = (1 / before.value, 1 / after.value) if name == "throughput" else (before.value, after.value)
        difference = Difference.between(*costs, before.error_percent, after.error_percent)
        # Noise is a factor: what explains a rise of 50% explains a fall of 33%.
        noise = difference.noise_percent
        figure.noise_percent = noise if figure.change_percent >= 0 else noise / (1 + noise / 100)
        figure.verdict = difference.direction
    return figure


def _traced_step(report: Report) -> tuple[float | None, float | None]:
    """The mean in milliseconds, and its standard error."""
    if not (workers := report.representative_workers):
        return None, None
    mean = statistics.fmean(worker.elapsed_us / (len(worker.steps) or 1) for worker in workers)
    times = [step.elapsed_us for step in workers[0].steps]
    error = 100 * statistics.stdev(times) / math.sqrt(len(times)) / mean if len(times) > 1 and mean else None
    return mean / 1000, error
