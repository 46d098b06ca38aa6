"""report.html: one file that needs no network."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from pydantic.alias_generators import to_camel

from ..analysis.findings.run import name_stall
from ..api.report import PART_LABELS, Report, Worker
from .coverage import (
    describe_batch_size,
    describe_contents,
    describe_coverage,
    fullest_memory,
    memory_account,
    time_account,
)
from .spread import MOST_RANKS_LISTED, find_spreads, mean_step
from .summary import describe_steps
from .tuning import tuning_verdict
from .verdict import HEALTHY, bottleneck, describe_roofline, diagnosis

_SCRIPTS = (
    "dom.js",
    "charts.js",
    "tables.js",
    "roofline.js",
    "ranks.js",
    "tuning.js",
    "hardware.js",
    "run.js",
    "main.js",
)


def render_page(report: Report) -> str:
    shown = report.model_copy(update={"workers": report.shown_workers})
    steps = report.watched_steps
    view = {
        "healthy": bottleneck(report) == HEALTHY,
        "rooflines": [describe_roofline(worker, report) for worker in shown.workers],
        "ranks": _all_ranks(report) if len(report.workers) > MOST_RANKS_LISTED else None,
        "diagnosis": diagnosis(report),
        "tuning": tuning_verdict(report),
        "verdict": "Healthy" if bottleneck(report) == HEALTHY else bottleneck(report),
        "stepSource": describe_steps(report),
        "seen": " ".join(filter(None, (describe_contents(report), describe_coverage(report)))),
        "batchSize": describe_batch_size(report),
        "run": {"time": time_account(steps), "stalls": list(map(name_stall, steps.stalls))} if steps else None,
        "peaks": [_peak(worker, report) for worker in shown.workers],
        "device": report.device,
        "parts": {to_camel(name): label for name, label in PART_LABELS.items()},
    }
    return fill_page(f'{{"view":{json.dumps(view)},"report":{shown.to_json()}}}', _SCRIPTS)


def fill_page(data: str, scripts: Sequence[str]) -> str:
    """`data` is the JSON that the scripts show."""
    assets = files(__package__) / "assets"
    slots = {
        "style": (assets / "page.css").read_text("utf-8"),
        # With no "<" in it, no name from a trace can end the script element.
        "data": data.replace("<", "\\u003c"),
        "library": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "script": "\n".join((assets / script).read_text("utf-8") for script in scripts),
    }
    return re.sub(r"/\*(\w+)\*/", lambda slot: slots[slot[1]], (assets / "page.html").read_text("utf-8"))


def _peak(worker: Worker, report: Report) -> dict[str, Any] | None:
    if not (memory := fullest_memory(worker)) or not memory.at_peak:
        return None
    largest = [each.to_dict() for each in memory.at_peak.largest]
    return {"device": memory.device, "parts": memory_account(memory, report), "largest": largest}


def _all_ranks(report: Report) -> dict[str, Any]:
    spreads, means = find_spreads(report.workers), list(map(mean_step, report.workers))
    return {
        "numbers": [worker.rank for worker in report.workers],
        "times": {spread.name: [round(mean.get(spread.name, 0), 1) for mean in means] for spread in spreads},
        "spreads": list(map(asdict, spreads)),
    }
