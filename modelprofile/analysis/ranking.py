"""Several runs side by side, such as one model on several kinds of GPU."""

from ..api.base import Record
from ..api.report import Report
from .trend import Trend, find_trend


class Standing(Record):
    name: str
    device: str | None
    step_ms: float | None
    """The untraced p50, or else the mean traced step."""
    throughput: float | None
    cost_per_million: float | None
    tuned_throughput: float | None
    tuned_cost_per_million: float | None


class Ranking(Record):
    ranked_by: str
    runs: list[Standing]
    """The best first."""
    caveats: list[str]
    trend: Trend | None = None
    """Of runs on one kind of device."""


def rank(reports: list[Report]) -> Ranking:
    runs = list(map(_standing, reports))
    if all(run.cost_per_million for run in runs):
        ranked_by, key = "cost of a million samples", lambda run: run.cost_per_million
    elif all(run.throughput for run in runs):
        ranked_by, key = "throughput", lambda run: -run.throughput
    else:
        ranked_by, key = "time of a step", lambda run: run.step_ms or float("inf")
    caveats = []
    environments = [report.environment for report in reports if report.environment]
    if not all(each.has_inputs_of(environments[-1]) for each in environments):
        caveats.append("The runs had different inputs or modes.")
    if len({report.benchmark is None or bool(report.traced_only) for report in reports}) > 1:
        caveats.append("Some times are of traced steps, which tracing slows, and others are untraced.")
    if failed := sum(bool(report.failure) for report in reports):
        caveats.append(f"{failed} of the runs failed; these are their figures until then.")
    trend = find_trend(reports) if len({report.device for report in reports}) == 1 else None
    return Ranking(ranked_by=ranked_by, runs=sorted(runs, key=key), caveats=caveats, trend=trend)


def _standing(report: Report) -> Standing:
    benchmark, best = report.benchmark, report.tuning.best if report.tuning else None
    traced = max((worker.elapsed_us / (len(worker.steps) or 1) / 1000 for worker in report.workers), default=None)
    return Standing(
        name=report.name,
        device=report.device,
        step_ms=benchmark.latency_ms.p50 if benchmark else traced,
        throughput=benchmark.throughput if benchmark else None,
        cost_per_million=benchmark.cost_per_million if benchmark else None,
        tuned_throughput=best.throughput if best else None,
        tuned_cost_per_million=best.cost_per_million if best else None,
    )
