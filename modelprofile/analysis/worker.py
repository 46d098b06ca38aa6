"""All tables for one process's trace."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from ..api.report import Breakdown, Lane, Phase, PhaseName, Step, Worker
from .activity import Activity, find_activity
from .collectives import CollectiveCalls, find_collectives, tabulate_collectives
from .completeness import describe_missing_kernels
from .devices import tabulate_devices, tabulate_kernels, tabulate_memory, tensor_core_share
from .idle import longest_idle_stretches
from .intervals import Intervals
from .linking import LinkedTrace
from .operators import OperatorTables
from .origins import find_modules, find_sources, has_origins
from .roofline.calls import ModelledCalls, model_calls
from .roofline.choice import KnownPeaks
from .roofline.savings import find_savings
from .roofline.totals import summarise_roofline
from .rows import as_rows, microseconds
from .self_times import SelfTimes
from .symptoms import Symptoms, find_symptoms
from .tracks import find_tracks

_TIMELINE_SLICES = 1000
_TABLES = (
    "operators",
    "operators_by_shape",
    "modules",
    "source_lines",
    "kernels",
    "memory",
    "timeline",
    "tracks",
    "idle_stretches",
    "collectives",
)


@dataclass
class Examined:
    worker: Worker
    symptoms: Symptoms
    collectives: CollectiveCalls
    files: list[Path]
    has_tables: bool = True

    def drop_tables(self) -> None:
        self.worker, self.has_tables = self.worker.model_copy(update={table: [] for table in _TABLES}), False

    def take_tables(self, other: "Examined") -> None:
        tables = {table: getattr(other.worker, table) for table in _TABLES}
        self.worker, self.has_tables = self.worker.model_copy(update=tables), True


def examine(
    name: str, linked: LinkedTrace, known_peaks: KnownPeaks, untraced_step_us: float | None, in_detail: bool
) -> Examined:
    """Without `in_detail`, the tables by shape, the timeline and the idle stretches are left out."""
    trace, activity, own = linked.trace, find_activity(linked), SelfTimes.of(linked)
    steps, elapsed = _steps(linked, activity), int((linked.window_end - linked.window_start).sum())
    missing = describe_missing_kernels(linked)
    if known_peaks.run_has_gpu and not linked.is_kernel.any():
        missing = missing or "The run had a GPU, but the trace has no kernel"
    cut_short = any(source.damage.cut_short for source in trace.sources)
    peaks, source = known_peaks.choose(linked)
    calls = model_calls(linked, own, peaks, timed=not missing and not cut_short)
    untraced = min(elapsed, untraced_step_us * 1000 * len(steps)) if untraced_step_us and steps else elapsed
    kernels = tabulate_kernels(linked)
    worker = Worker(
        **{table: [] for table in _TABLES} | {"kernels": kernels, "memory": tabulate_memory(linked, in_detail)},
        name=name,
        rank=trace.rank or 0,
        gpu_busy_us=Intervals.of(linked.gpu).total / 1000 if linked.on_gpu else None,
        started_at=trace.origin / 1e9,
        traced_us=linked.end / 1000,
        cut_short=cut_short,
        lost_events=sum(source.damage.lost for source in trace.sources) or None,
        kernels_missing=bool(missing) or None,
        step_source=linked.found_steps.source,
        elapsed_us=elapsed / 1000,
        breakdown=activity.total(),
        tensor_core_share=tensor_core_share(kernels),
        outside_steps_us=_outside_steps(linked, own) / 1000 if steps else None,
        roofline=summarise_roofline(linked, own, calls, peaks, source, untraced),
        phases=_phases(steps),
        steps=steps,
        devices=tabulate_devices(linked, elapsed),
    )
    collectives = find_collectives(linked)
    worker.collectives = tabulate_collectives(collectives, {})
    _add_operators(worker, linked, own, calls, in_detail)
    if in_detail:
        worker.timeline, worker.tracks = _timeline(linked, activity), find_tracks(linked, activity)
        worker.idle_stretches = [] if missing else longest_idle_stretches(linked, activity)
    symptoms = find_symptoms(linked, activity, worker.memory, missing, find_savings(linked, own, calls))
    return Examined(worker, symptoms, collectives, [source.path for source in trace.sources])


def _add_operators(worker: Worker, linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls, by_shape: bool) -> None:
    origins = {"modules": find_modules(linked), "sources": find_sources(linked)} if has_origins(linked) else {}
    tables = OperatorTables(linked, own, calls)
    worker.operators = tables.by_name(origins)
    worker.operators_by_shape = tables.by_shape() if by_shape else []
    if origins:
        worker.modules, worker.source_lines = origins["modules"].costs(own), origins["sources"].costs(own)


def _outside_steps(linked: LinkedTrace, own: SelfTimes) -> float:
    if linked.on_gpu:
        return float(linked.gpu.duration[~linked.gpu_in_steps].sum())
    return float(own.cpu[~linked.in_steps & linked.is_computation].sum())


def _steps(linked: LinkedTrace, activity: Activity) -> list[Step]:
    if not len(linked.steps):
        return []
    columns = {
        "step": linked.found_steps.numbers,
        "phase": linked.found_steps.phases,
        "start_us": microseconds(linked.window_start),
        "duration_us": microseconds(linked.steps.duration),
        "elapsed_us": microseconds(linked.window_end - linked.window_start),
        "breakdown": activity.breakdowns(linked.window_start, linked.window_end),
    }
    return [Step(**row) for row in as_rows(columns)]  # type: ignore[arg-type]


def _phases(steps: list[Step]) -> list[Phase]:
    phases = []
    for name in get_args(PhaseName):
        if own := [step for step in steps if step.phase == name]:
            parts = [step.breakdown.to_dict() for step in own]
            breakdown = Breakdown(**{part: sum(each[part] for each in parts) for part in parts[0]})
            elapsed = sum(step.elapsed_us for step in own)
            phases.append(Phase(name=name, steps=len(own), elapsed_us=elapsed, breakdown=breakdown))
    return phases


def _timeline(linked: LinkedTrace, activity: Activity) -> list[Lane]:
    lanes = {
        "Compute": activity.compute,
        "Copies": activity.copies,
        "Communication": activity.communication,
        "Data loader": activity.loader,
    }
    if linked.on_gpu:
        lanes["Host operators"] = Intervals.of(linked.operators.spans) - activity.loader
    edges = np.linspace(0, linked.end, _TIMELINE_SLICES + 1).astype(np.int64)
    widths = np.maximum(np.diff(edges), 1)
    return [
        Lane(name=name, busy_share=np.round(np.diff(lane.before(edges)) / widths, 2).tolist())
        for name, lane in lanes.items()
        if len(lane)
    ]
