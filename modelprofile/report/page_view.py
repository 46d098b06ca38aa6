"""What the page shows beyond report.json: the sentences and sums that it shares with the terminal."""

import re
from dataclasses import asdict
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

_COMMAND_DIGEST = re.compile(r"(?<=^Script) with command \w+")
"""It tells one workload from another, and means nothing to a reader."""


def build_view(report: Report) -> dict[str, Any]:
    steps, faults = report.watched_steps, _faults_by_rank(report)
    workers = [_worker(worker, report, faults.get(worker.rank)) for worker in report.shown_workers]
    at_fault = [worker for rank in faults for worker in workers if worker["rank"] == rank]
    return {
        "facts": _facts(report),
        "healthy": bottleneck(report) == HEALTHY,
        "verdict": "Healthy" if bottleneck(report) == HEALTHY else bottleneck(report),
        "diagnosis": diagnosis(report),
        "tuning": tuning_verdict(report),
        "seen": " ".join(filter(None, (describe_contents(report), describe_coverage(report)))),
        "batchSize": describe_batch_size(report),
        "p99": report.benchmark and report.benchmark.p99,
        "run": {"time": time_account(steps), "stalls": list(map(name_stall, steps.stalls))} if steps else None,
        "ranks": _all_ranks(report) if len(report.workers) > MOST_RANKS_LISTED else None,
        "workers": workers,
        "firstWorker": next((worker["key"] for worker in (*at_fault, *workers)), None),
        "parts": {to_camel(name): label for name, label in PART_LABELS.items()},
    }


def _facts(report: Report) -> list[str]:
    facts = [report.device]
    if environment := report.environment:
        facts += [f"torch {environment.torch_version}", _COMMAND_DIGEST.sub("", environment.workload or "")]
    return list(filter(None, (*facts, f"{report.created_at:%Y-%m-%d}", describe_steps(report))))


def _faults_by_rank(report: Report) -> dict[int, str]:
    """The findings that single out a rank or two, the costliest first."""
    faults: dict[int, str] = {}
    for finding in report.findings:
        if len(finding.ranks) <= 2 and len(finding.ranks) < len(report.workers):
            for rank in finding.ranks:
                faults.setdefault(rank, finding.id)
    return faults


def _worker(worker: Worker, report: Report, fault: str | None) -> dict[str, Any]:
    remark = f"at fault: {fault}" if fault else worker.shown_as
    # A folder may hold several runs, each with its own rank 0.
    is_only_of_rank = sum(other.rank == worker.rank for other in report.shown_workers) == 1
    return {
        "key": str(worker.rank) if is_only_of_rank else f"{worker.rank}-{worker.name}",
        "rank": worker.rank,
        "label": f"{worker.rank}: {worker.name}" + (f" ({remark})" if remark else ""),
        "fault": fault,
        "roofline": describe_roofline(worker, report),
        "peak": _peak(worker, report),
    }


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
