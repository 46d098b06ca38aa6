"""The few figures of a report that go into status."""

from collections import defaultdict
from statistics import fmean

from ..api.children import digest
from ..api.report import Environment, Report, Worker
from ..api.run import shorten
from ..api.status import Summary, TopFinding, TopOperator

HEALTHY = "Compute"
_STEP_SOURCES = {
    "Optimizer": "A step ends with each step of {}.",
    "Forward": "A step ends with each call of {}.",
    "Window": "No steps were found, so a window of time was traced.",
    "OwnProfiler": "The traces are from the script's own profiler.",
}


def summarise(report: Report) -> Summary:
    benchmark, shares = report.benchmark, [gpu_busy_share(worker) for worker in report.workers]
    busy = [share for share in shares if share is not None]
    costs = operator_costs(report)
    total = sum(costs.values())
    best, environment = report.tuning.best if report.tuning else None, report.environment
    return Summary(
        hardware=_hardware(environment) if environment else None,
        workload=_fitted(environment.workload) if environment and environment.workload else None,
        spread_percent=_rounded(benchmark.spread_percent) if benchmark else None,
        handover_us=[round(each, 1) for each in benchmark.handover_us] if benchmark and benchmark.handover_us else None,
        one_thread_ms=_rounded(benchmark.one_thread_ms) if benchmark else None,
        torch_version=shorten(environment.torch_version, 40) if environment else None,
        steady=benchmark.stable if benchmark else None,
        speedup=round(best.speedup, 2) if best and best.speedup else None,
        best_setting=shorten(best.name, 120) if best else None,
        device=shorten(report.device, 100) if report.device else None,
        latency_p50_ms=_rounded(benchmark.latency_ms.p50) if benchmark else None,
        latency_p99_ms=_rounded(benchmark.latency_ms.p99) if benchmark else None,
        throughput=_rounded(benchmark.throughput) if benchmark else None,
        peak_memory_mi_b=_rounded(benchmark.peak_memory_mi_b) if benchmark else None,
        gpu_busy_percent=_percent(fmean(busy)) if busy else None,
        bottleneck=bottleneck(report),
        findings=[
            TopFinding(id=finding.id, fix=finding.fix, step_percent=_percent(finding.step_share))
            for finding in report.findings[:3]
        ],
        operators=[
            TopOperator(name=shorten(name, 80), percent=round(100 * time / total, 1))
            for name, time in sorted(costs.items(), key=lambda item: -item[1])[:3]
            if time
        ],
    )


def describe_steps(report: Report) -> str | None:
    """What ends a step, where that is not simply a call of the model."""
    environment = report.environment
    if not environment or environment.step_source not in _STEP_SOURCES:
        return None
    unnamed = "the optimizer" if environment.step_source == "Optimizer" else "the model"
    return _STEP_SOURCES[environment.step_source].format(environment.counted or unnamed)


def bottleneck(report: Report) -> str | None:
    if not report.workers:
        return None
    return next((finding.id for finding in report.findings if finding.step_share is not None), HEALTHY)


def headline(report: Report) -> str:
    """The verdict in a few sentences."""
    if report.failure:
        return report.failure.message
    return " ".join(filter(None, (*report.notes, tuning_verdict(report), diagnosis(report))))


def tuning_verdict(report: Report) -> str | None:
    if not report.tuning:
        return None
    best = report.tuning.best
    if not best or not best.speedup:
        return "Tuning found no setting within the budget and the time limit."
    if best == report.tuning.candidates[0]:
        return "Tuning found nothing faster that keeps the outputs."
    gain = "the speed" if report.tuning.goal == "Latency" else "the throughput"
    doubt = " There was no time to measure that again." if report.tuning.confirmed is False else ""
    return f"With {best.name} it has {best.speedup:.2f} times {gain}, and the outputs match.{doubt}"


def diagnosis(report: Report) -> str | None:
    if finding := next((finding for finding in report.findings if finding.step_share is not None), None):
        return f"{finding.id}: {finding.evidence} {finding.fix}"
    costs = operator_costs(report)
    if not any(costs.values()):
        return "No bottleneck found." if report.workers else None
    name = max(costs, key=costs.__getitem__)
    share = costs[name] / sum(costs.values())
    return f"No bottleneck found. The costliest operator is {shorten(name, 80)}, with {share:.0%} of operator time."


def gpu_busy_share(worker: Worker) -> float | None:
    """Of the busiest GPU, within the traced steps."""
    return max((device.busy_share for device in worker.devices), default=None)


def operator_costs(report: Report) -> dict[str, float]:
    """Self time over all ranks: on the GPU where there is one, else on the CPU."""
    costs: defaultdict[str, float] = defaultdict(float)
    for worker in report.workers:
        for row in worker.operators:
            costs[row.name] += row.self_cpu_us if row.self_gpu_us is None else row.self_gpu_us
    return costs


def _hardware(environment: Environment) -> str:
    if environment.gpus:
        return _fitted(f"{environment.gpus} x {environment.device}")
    return _fitted(f"{environment.device}, {environment.threads} threads")


def _fitted(text: str) -> str:
    """Short enough for status, and still different when the text is."""
    return text if len(text) <= 150 else f"{text[:135]}... {digest(text)}"


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
