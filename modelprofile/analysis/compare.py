"""What explains the difference between two reports."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from ..api.base import Record
from ..api.report import Report, Worker
from .figures import Figure, batch_size, compare_figures, differ_in_batch_size, measured
from .wording import duration

Times = Callable[[Worker], Iterable[tuple[str, float]]]


class Change(Record):
    """Microseconds a step or a sample, as the mean over ranks; of a large job, the typical rank's."""

    name: str
    before_us: float
    after_us: float
    change_us: float
    beyond_noise: bool | None = None
    """Larger than the noise of a whole traced step; absent where that is not known."""


class Comparison(Record):
    before: str
    after: str
    figures: list[Figure]
    per_sample: bool
    """Whether all times are of one sample, as they are when the batch sizes differ."""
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
    per_sample = differ_in_batch_size([before, after])
    figures = compare_figures(measured(before, per_sample), measured(after, per_sample))
    step, p50 = (next((each for each in figures if each.name == name), None) for name in ("step", "p50"))
    noise_us = 10 * step.noise_percent * step.before if step and step.noise_percent and step.before else None

    def changes(times: Times) -> list[Change]:
        if not before.workers or not after.workers:
            return []
        old, new = (_mean_times(report, times, per_sample) for report in (before, after))
        rows = [_change(name, old.get(name, 0), new.get(name, 0), noise_us) for name in old | new]
        return sorted(rows, key=lambda row: -abs(row.change_us))

    def operator_times(worker: Worker) -> Iterable[tuple[str, float]]:
        return ((row.name, (row.self_gpu_us or 0) if on_gpu else row.self_cpu_us) for row in worker.operators)

    latency = _change("p50", 1000 * p50.before, 1000 * p50.after, None) if p50 and p50.before and p50.after else None
    return Comparison(
        before=before.name,
        after=after.name,
        figures=figures,
        per_sample=per_sample,
        step=next(iter(changes(lambda worker: [("step", worker.elapsed_us)])), None),
        latency_p50=latency,
        operator_time="GPU" if on_gpu else "CPU",
        categories=changes(lambda worker: worker.breakdown.parts().items()),
        operators=changes(operator_times),
        kernels=changes(lambda worker: ((kernel.name, kernel.gpu_us) for kernel in worker.kernels)),
        caveats=_caveats(before, after, per_sample),
    )


def _change(name: str, before: float, after: float, noise_us: float | None) -> Change:
    beyond_noise = None if noise_us is None else abs(after - before) > noise_us
    return Change(name=name, before_us=before, after_us=after, change_us=after - before, beyond_noise=beyond_noise)


def _mean_times(report: Report, times: Times, per_sample: bool) -> dict[str, float]:
    means: defaultdict[str, float] = defaultdict(float)
    workers, samples = report.representative_workers, (batch_size(report) or 1) if per_sample else 1
    for worker in workers:
        for name, time in times(worker):
            if time:
                means[name] += time / (len(worker.steps) or 1) / len(workers) / samples
    return means


def _caveats(before: Report, after: Report, per_sample: bool) -> list[str]:
    caveats = []
    for letter, report in (("A", before), ("B", after)):
        if report.failure:
            caveats.append(f"{letter} failed ({report.failure.reason}); these are its figures until then.")
        if any(not worker.steps for worker in report.workers):
            caveats.append(f"{letter} marks no steps, so its whole trace counts as one.")
        if report.benchmark and not report.benchmark.stable:
            caveats.append(f"The timings of {letter} were not steady.")
        if not all(worker.is_complete for worker in report.workers):
            caveats.append(f"The trace of {letter} is incomplete, so its times are understated.")
    if before.device and after.device and before.device != after.device:
        caveats.append(f"The devices differ: {before.device} and {after.device}.")
    old, new = before.environment, after.environment
    if old and new and (old.gpus, old.threads) != (new.gpus, new.threads) and old.device == new.device:
        what, counts = (
            ("GPUs", (old.gpus, new.gpus)) if old.gpus != new.gpus else ("threads", (old.threads, new.threads))
        )
        caveats.append(f"The numbers of {what} differ: {counts[0]} and {counts[1]}.")
    if per_sample:
        calls = [duration(1000 * p50.value) for it in (before, after) if (p50 := measured(it, False).get("p50"))]
        whole = f" A whole batch takes {calls[0]} and {calls[1]}." if len(calls) == 2 else ""
        sizes = f"{batch_size(before)} and {batch_size(after)}"
        caveats.append(f"The batch sizes differ, {sizes}, so times are of one sample.{whole}")
    elif old and new and not old.has_inputs_of(new):
        caveats.append("The runs had different inputs or modes.")
    return caveats
