"""The few figures of a report that go into status."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from ..api.children import digest
from ..api.report import Environment, Report, Worker
from ..api.status import Summary, TopFinding, TopOperator
from ..api.text import shorten
from .coverage import describe_coverage
from .tuning import tuning_verdict
from .verdict import bottleneck, diagnosis, operator_shares

_STEP_SOURCES = {
    "Optimizer": "A step ends with each step of {}.",
    "Forward": "A step ends with each call of {}.",
    "Window": "No steps were found, so a window of time was traced.",
    "OwnProfiler": "The traces are from the script's own profiler.",
}
_FOUND_STEPS = {
    "Optimizer": "The trace has no ProfilerStep, so a step ends with each step of the optimizer.",
    "vLLM": "A step begins with each of vLLM's calls of the model.",
    "SGLang": "A step begins with each of SGLang's calls of the model.",
}


def summarise(report: Report) -> Summary:
    benchmark, shares = report.benchmark, [gpu_busy_share(worker) for worker in report.workers]
    busy = [share for share in shares if share is not None]
    best, environment = report.tuning.best if report.tuning else None, report.environment
    return Summary(
        hardware=_hardware(environment) if environment else _traced_hardware(report),
        traced=report.traced_only,
        workload=_fitted(environment.workload) if environment and environment.workload else None,
        spread_percent=_rounded(benchmark.spread_percent) if benchmark else None,
        mean_error_percent=_rounded(benchmark.mean_error_percent) if benchmark else None,
        arguments=shorten(environment.arguments, 20) if environment and environment.arguments else None,
        batch_size=benchmark.batch_size if benchmark else None,
        latency_mean_ms=_rounded(_mean_ms(report)),
        torch_version=shorten(environment.torch_version, 40) if environment else None,
        steady=benchmark.stable if benchmark else None,
        speedup=round(best.speedup, 2) if best and best.speedup else None,
        best_setting=shorten(best.name, 120) if best else None,
        device=shorten(report.device, 100) if report.device else None,
        latency_p50_ms=_rounded(benchmark.latency_ms.p50) if benchmark else None,
        latency_p99_ms=_rounded(benchmark.p99) if benchmark else None,
        throughput=_rounded(benchmark.throughput) if benchmark else None,
        peak_memory_mi_b=_rounded(benchmark.peak_memory_mi_b) if benchmark else None,
        gpu_busy_percent=_percent(fmean(busy)) if busy else None,
        **_roofline_figures(report.workers),
        bottleneck=bottleneck(report),
        findings=[
            TopFinding(id=finding.id, fix=finding.fix, step_percent=_percent(finding.step_share))
            for finding in report.findings[:3]
        ],
        operators=[
            TopOperator(name=shorten(name, 80), percent=round(100 * share, 1))
            for name, share in list(operator_shares(report).items())[:3]
        ],
    )


def describe_steps(report: Report) -> str | None:
    """What ends a step, where that is not simply a call of the model."""
    environment = report.environment
    if not environment or environment.step_source not in _STEP_SOURCES:
        return _FOUND_STEPS.get(report.workers[0].step_source or "") if report.workers else None
    unnamed = "the optimizer" if environment.step_source == "Optimizer" else "the model"
    return _STEP_SOURCES[environment.step_source].format(environment.counted or unnamed)


def headline(report: Report) -> str:
    """The verdict in a few sentences."""
    if report.failure:
        return report.failure.message
    if report.traced_only:
        return " ".join(filter(None, (diagnosis(report), describe_coverage(report), *report.notes)))
    if not report.environment and report.workers:
        return diagnosis(report) or ""  # The notes on a bare trace are guesses, not things that a run left undone.
    coverage = describe_coverage(report) if report.watch else None
    return " ".join(filter(None, (*report.notes, tuning_verdict(report), diagnosis(report), coverage)))


def gpu_busy_share(worker: Worker) -> float | None:
    """Of the busiest GPU, within the traced steps."""
    if worker.kernels_missing or worker.cut_short:
        return None
    return max((device.busy_share for device in worker.devices), default=None)


def _mean_ms(report: Report) -> float | None:
    """A script's is over whole rounds of its stalls, as its throughput is."""
    if steps := report.watched_steps:
        return steps.mean_step_ms
    return report.benchmark.latency_ms.mean if report.benchmark else None


def _mean(values: Iterable[float | None]) -> float | None:
    """Absent unless every rank has the figure."""
    known = list(values)
    return fmean(each for each in known if each is not None) if known and None not in known else None


def _roofline_figures(workers: list[Worker]) -> dict[str, Any]:
    rooflines = [(worker.roofline, len(worker.steps)) for worker in workers]
    floors = (it.floor_us / steps / 1000 if it and it.floor_us and steps else None for it, steps in rooflines)
    return {
        "flops_utilisation_percent": _percent(_mean(it.flops_utilisation if it else None for it, _ in rooflines)),
        "step_floor_ms": _rounded(_mean(floors)),
        "modelled_percent": _percent(_mean(it.modelled_share if it else None for it, _ in rooflines)),
    }


def _hardware(environment: Environment) -> str:
    if environment.gpus:
        return _fitted(f"{environment.gpus} x {environment.device}")
    return _fitted(f"{environment.device}, {environment.threads} threads")


def _traced_hardware(report: Report) -> str | None:
    """It differs from that of any untraced run, so that no budget compares the two."""
    return _fitted(f"{len(report.workers)} x {report.device or 'CPU'}, traced") if report.traced_only else None


def _fitted(text: str) -> str:
    """Short enough for status, and still different when the text is."""
    return text if len(text) <= 150 else f"{text[:135]}... {digest(text)}"


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
