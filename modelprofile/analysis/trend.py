"""How the figures of many runs moved with time."""

from datetime import datetime

from ..api.base import Record
from ..api.report import Report
from .figures import Figure, compare_figures, differ_in_batch_size, measured


class Point(Record):
    name: str
    created_at: datetime
    figures: list[Figure]
    """Against the run before; those of the first run have no `before`."""


class Trend(Record):
    runs: list[Point]
    """The oldest first."""
    overall: list[Figure]
    """The last run against the first, which shows what small steps have added up to."""
    per_sample: bool


def find_trend(reports: list[Report]) -> Trend:
    reports, per_sample = (
        sorted(reports, key=lambda report: report.created_at.timestamp()),
        differ_in_batch_size(reports),
    )
    figures = [measured(report, per_sample) for report in reports]
    runs = [
        Point(name=report.name, created_at=report.created_at, figures=compare_figures(before, after))
        for report, before, after in zip(reports, [{}, *figures], figures, strict=False)
    ]
    return Trend(runs=runs, overall=compare_figures(figures[0], figures[-1]), per_sample=per_sample)
