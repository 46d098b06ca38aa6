"""From trace files to a report."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median

from ..api.report import Report
from .cpus import in_parallel, usable_cpus
from .discovery import group_by_worker
from .errors import TraceError
from .findings import diagnose
from .linking import LinkedTrace
from .reading.reader import read_trace
from .worker import Examined, examine

Export = Callable[[str, LinkedTrace], None]
"""Gets a worker's name and its trace, in the process that holds the trace."""


def analyze(files: Iterable[Path], report: Report, export: Export | None = None) -> None:
    """Add workers and findings to a report that holds what else is known of the run."""
    groups = list(enumerate(group_by_worker(files).items()))
    cpus = usable_cpus()
    examined = in_parallel(partial(_examine_files, export, max(1, cpus // max(1, len(groups)))), groups, cpus)
    examined.sort(key=lambda each: each.worker.rank)
    cut_short = {worker.name for worker in report.workers if worker.cut_short}
    for each in examined:
        each.worker.cut_short |= each.worker.name in cut_short
    report.workers = [each.worker for each in examined]
    report.findings = diagnose(examined, report)
    steps = [step.elapsed_us / 1000 for worker in report.workers for step in worker.steps]
    if report.benchmark and report.benchmark.concurrency == 1 and report.benchmark.latency_ms.p50 and steps:
        report.benchmark.profiler_overhead = median(steps) / report.benchmark.latency_ms.p50 - 1


def _examine_files(export: Export | None, cpus: int, group: tuple[int, tuple[str, list[Path]]]) -> Examined:
    position, (name, files) = group
    trace = read_trace(files, cpus)
    try:
        linked = LinkedTrace(trace)
        examined = examine(name, position, linked)
    except TraceError as error:
        raise TraceError(f"{files[0]} cannot be analysed: {error}") from None
    if export:
        export(name, linked)
    return examined
