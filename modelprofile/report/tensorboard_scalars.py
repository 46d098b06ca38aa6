"""Figures by step as TensorBoard scalars, which hold one value for each tag and step."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from ..api.hardware import Gpu
from ..api.report import Report, Step, Worker
from .spread import mean_step
from .tensorboard_events import Scalars, write_events
from .unannounced import unannounced

_MOST_RANKS_APART = 2
_GPU_SCALARS = {
    "utilisation_percent": "GPU utilisation (%)",
    "memory_mi_b": "GPU memory (MiB)",
    "power_watts": "GPU power (W)",
    "sm_clock_mhz": "GPU clock (MHz)",
}


def write_scalars(folder: Path, report: Report) -> None:
    now = report.created_at.timestamp()
    write_events(unannounced(folder / f"events.out.tfevents.{now:.0f}.modelprofile"), now, find_scalars(report))


def find_scalars(report: Report) -> Iterator[Scalars]:
    now, workers = report.created_at.timestamp(), report.workers
    if len(workers) <= _MOST_RANKS_APART:
        for worker in workers:
            yield from _by_step([worker], worker.name, now)
    else:
        ranks, title = _axis([worker.rank for worker in workers], "mean step, by rank")
        for rank, worker in zip(ranks, workers, strict=True):
            yield Scalars(rank, now, {f"{name} (ms)/{title}": us / 1000 for name, us in mean_step(worker).items()})
        if len(most := max((worker.steps for worker in workers), key=len)) > 1:
            yield from _by_step([worker for worker in workers if len(worker.steps) == len(most)], "mean of ranks", now)
    for gpu in report.hardware.gpus if report.hardware else ():
        yield from _gpu_samples(gpu)


def _axis(numbers: list[int], title: str) -> tuple[list[int], str]:
    """Numbers that repeat or go back, as those of several cycles can, are replaced by a count."""
    if all(earlier < later for earlier, later in pairwise(numbers)):
        return numbers, title
    return list(range(1, len(numbers) + 1)), f"{title}, counted from 1"


def _by_step(workers: list[Worker], title: str, now: float) -> Iterator[Scalars]:
    numbers, title = _axis([step.step for step in workers[0].steps], title)
    for number, steps in zip(numbers, zip(*(worker.steps for worker in workers), strict=True), strict=True):
        times = list(map(_times, steps))
        names = dict.fromkeys(name for each in times for name in each)
        means = {f"{name} (ms)/{title}": fmean(each.get(name, 0) for each in times) / 1000 for name in names}
        yield Scalars(number, now + steps[0].start_us / 1e6, means)


def _times(step: Step) -> dict[str, float]:
    return {"Step": step.elapsed_us, **step.breakdown.parts()}


def _gpu_samples(gpu: Gpu) -> Iterator[Scalars]:
    """A long step has several samples, and gets their mean."""
    by_step = defaultdict(list)
    for sample in gpu.samples:
        if sample.step is not None:
            by_step[sample.phase, sample.step].append(sample)
    for (phase, step), samples in sorted(by_step.items()):
        values = {}
        for field, name in _GPU_SCALARS.items():
            if known := [value for sample in samples if (value := getattr(sample, field)) is not None]:
                values[f"{name}/{phase.lower()} steps, node {gpu.node} GPU {gpu.index}"] = fmean(known)
        yield Scalars(step, samples[0].time, values)
