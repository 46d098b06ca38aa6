"""How figures of a step spread over a job's ranks."""

import csv
from dataclasses import dataclass
from pathlib import Path

from pydantic.alias_generators import to_camel

from ..api.report import PART_LABELS, RANKS_FILE, Report, Worker
from .text import as_cell

MOST_RANKS_LISTED = 8


@dataclass
class Spread:
    """Microseconds a step."""

    name: str
    least: float
    median: float
    p90: float
    most: float
    least_rank: int
    most_rank: int


def mean_step(worker: Worker) -> dict[str, float]:
    times = {"Step": worker.elapsed_us, **worker.breakdown.parts()}
    return {name: time / (len(worker.steps) or 1) for name, time in times.items()}


def find_spreads(workers: list[Worker]) -> list[Spread]:
    """Of the step, and of each part that takes a twentieth of it on some rank."""
    means = [(mean_step(worker), worker.rank) for worker in workers]
    spreads: list[Spread] = []
    for name in ("Step", *PART_LABELS.values()):
        times, ranks = zip(*sorted((mean.get(name, 0), rank) for mean, rank in means), strict=True)
        if not spreads or times[-1] >= 0.05 * spreads[0].median:
            middle, high = times[len(times) // 2], times[len(times) * 9 // 10]
            spreads.append(Spread(name, times[0], middle, high, times[-1], ranks[0], ranks[-1]))
    return spreads


def write_ranks_csv(folder: Path, report: Report) -> None:
    with (folder / RANKS_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["worker", "rank", "steps", "elapsedUs", *map(to_camel, PART_LABELS), "flopsUtilisation"])
        for worker in report.workers:
            mean, utilisation = mean_step(worker), worker.roofline and worker.roofline.flops_utilisation
            times = (mean.get(name) for name in ("Step", *PART_LABELS.values()))
            writer.writerow([as_cell(worker.name), worker.rank, len(worker.steps), *times, utilisation])
