"""The few figures of a report that go into status."""

from collections import Counter
from statistics import fmean

from ..analysis.findings.case import duration
from ..api.report import Report, Worker
from ..api.run import shorten
from ..api.status import Summary, TopFinding, TopOperator

HEALTHY = "Compute"


def summarise(report: Report) -> Summary:
    benchmark, shares = report.benchmark, [gpu_busy_share(worker) for worker in report.workers]
    busy = [share for share in shares if share is not None]
    costs = operator_costs(report)
    total = sum(costs.values())
    return Summary(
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
            for name, time in costs.most_common(3)
            if time
        ],
    )


def bottleneck(report: Report) -> str | None:
    if not report.workers:
        return None
    return next((finding.id for finding in report.findings if finding.step_share is not None), HEALTHY)


def headline(report: Report) -> str:
    """The verdict in a sentence or two."""
    if report.failure:
        return report.failure.message
    if finding := next((finding for finding in report.findings if finding.step_share is not None), None):
        return f"{finding.id}: {finding.evidence} {finding.fix}"
    costs = operator_costs(report)
    if not any(costs.values()):
        return "No bottleneck found."
    ((name, time),) = costs.most_common(1)
    each = duration(time / sum(len(worker.steps) or 1 for worker in report.workers))
    return (
        f"No bottleneck found: the time goes into the model's own work, most of all {shorten(name, 80)} "
        f"({time / costs.total():.0%}, {each}{' a step' if report.workers[0].steps else ''})."
    )


def gpu_busy_share(worker: Worker) -> float | None:
    """Of the busiest GPU, within the traced steps."""
    return max((device.busy_share for device in worker.devices), default=None)


def operator_costs(report: Report) -> Counter[str]:
    """Self time over all ranks: on the GPU where there is one, else on the CPU."""
    costs: Counter[str] = Counter()
    for worker in report.workers:
        for row in worker.operators:
            costs[row.name] += row.self_cpu_us if row.self_gpu_us is None else row.self_gpu_us  # type: ignore[assignment]
    return costs


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
