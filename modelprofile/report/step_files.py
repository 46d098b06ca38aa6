"""Figures by step, as steps.csv."""

import csv
from pathlib import Path

from pydantic.alias_generators import to_camel

from ..api.report import PART_LABELS, STEPS_FILE, Report
from .text import as_cell


def write_steps_csv(folder: Path, report: Report) -> None:
    columns = ["worker", "rank", "step", "startUs", "durationUs", "elapsedUs", *map(to_camel, PART_LABELS), "phase"]
    with (folder / STEPS_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for worker in report.workers:
            name = as_cell(worker.name)
            for step in worker.steps:
                writer.writerow({"worker": name, "rank": worker.rank, **step.to_dict(), **step.breakdown.to_dict()})
