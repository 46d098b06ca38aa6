"""What explains the difference between two reports."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..api.base import Record
from ..api.report import Report, Worker

Times = Callable[[Worker], Iterable[tuple[str, float]]]


class Change(Record):
    """Microseconds a step, as the mean over ranks; of a large job, the typical rank's."""

    name: str
    before_us: float
    after_us: float
    change_us: float


class Comparison(Record):
    before: str
    after: str
    step: Change | None
    """The traced step."""
    latency_p50: Change | None
    """Without the profiler, where both runs have it."""
    operator_time: str
    """Whether operators are compared by their time on the GPU or on the CPU."""
    categories: list[Change]
    operators: list[Change]
    kernels: list[Change]
    caveats: list[str]


def compare(before: Report, after: Report) -> Comparison:
    workers = [*before.workers, *after.workers]
    on_gpu = all(worker.gpu_busy_us is not None for worker in workers)

    def changes(times: Times) -> list[Change]:
        if not before.workers or not after.workers:
            return []
        old, new = _per_step(before, times), _per_step(after, times)
        rows = [_change(name, old.get(name, 0), new.get(name, 0)) for name in old | new]
        return sorted(rows, key=lambda row: -abs(row.change_us))

    def operator_times(worker: Worker) -> Iterable[tuple[str, float]]:
        return ((row.name, (row.self_gpu_us or 0) if on_gpu else row.self_cpu_us) for row in worker.operators)

    latency = None
    if before.benchmark and after.benchmark:
        latency = _change("p50", before.benchmark.latency_ms.p50 * 1000, after.benchmark.latency_ms.p50 * 1000)
    return Comparison(
        before=before.name,
        after=after.name,
        step=next(iter(changes(lambda worker: [("step", worker.elapsed_us)])), None),
        latency_p50=latency,
        operator_time="GPU" if on_gpu else "CPU",
        categories=changes(lambda worker: worker.breakdown.parts().items()),
        operators=changes(operator_times),
        kernels=changes(lambda worker: ((kernel.name, kernel.gpu_us) for kernel in worker.kernels)),
        caveats=_caveats(before, after),
    )


def _change(name: str, before: float, after: float) -> Change:
    return Change(name=name, before_us=before, after_us=after, change_us=after - before)


def _per_step(report: Report, times: Times) -> dict[str, float]:
    means: defaultdict[str, float] = defaultdict(float)
    workers = report.representative_workers
    for worker in workers:
        for name, time in times(worker):
            if time:
                means[name] += time / (len(worker.steps) or 1) / len(workers)
    return means


def _caveats(before: Report, after: Report) -> list[str]:
    caveats = [
        f"{report.name} marks no steps, so its whole trace counts as one."
        for report in (before, after)
        if any(not worker.steps for worker in report.workers)
    ]
    caveats += [
        f"The timings of {report.name} were not steady."
        for report in (before, after)
        if report.benchmark and not report.benchmark.stable
    ]
    caveats += [
        f"The trace of {report.name} is incomplete, so its times are understated."
        for report in (before, after)
        if not all(worker.is_complete for worker in report.workers)
    ]
    if before.device and after.device and before.device != after.device:
        caveats.append(f"The devices differ: {before.device} and {after.device}.")
    if before.benchmark and after.benchmark and before.benchmark.batch_size != after.benchmark.batch_size:
        caveats.append(f"The batch sizes differ: {before.benchmark.batch_size} and {after.benchmark.batch_size}.")
    return caveats
