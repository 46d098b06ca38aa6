"""Analyses in this process, which is quicker than the command."""

from datetime import UTC, datetime

from modelprofile.analysis.analyze import analyze
from modelprofile.api.report import BenchmarkResult, Latency, Report


def report_of(*paths, **known):
    report = Report(name="test", created_at=datetime.now(UTC), **known)
    analyze(paths, report)
    return report


def ids(report):
    return [finding.id for finding in report.findings]


def by_name(rows):
    return {row.name: row for row in rows}


def benchmark_of(milliseconds):
    latency = Latency(**dict.fromkeys(Latency.model_fields, milliseconds))
    return BenchmarkResult(
        latency_ms=latency, throughput=1, first_call_ms=1, batch_size=1, calls=9, warmup_calls=9, stable=True
    )


def worker_of(trace, folder, **known):
    return report_of(trace.save(folder / "trace.json"), **known).workers[0]


def record(step, path, **options):
    """The worker of three steps on this CPU, and the profiler."""
    from torch.profiler import ProfilerActivity, profile, schedule

    cycle = schedule(wait=0, warmup=1, active=3, repeat=1)
    with profile(activities=[ProfilerActivity.CPU], schedule=cycle, record_shapes=True, **options) as profiler:
        for _ in range(4):
            step()
            profiler.step()
    profiler.export_chrome_trace(str(path))
    return report_of(path).workers[0], profiler
