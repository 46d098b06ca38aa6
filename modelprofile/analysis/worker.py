"""All tables for one process's trace."""

from dataclasses import dataclass

import numpy as np

from ..api.report import Lane, Step, Worker
from .activity import Activity, find_activity
from .devices import tabulate_devices, tabulate_kernels, tabulate_memory, tensor_core_share
from .intervals import Intervals
from .linking import LinkedTrace
from .operators import SelfTimes, as_rows, microseconds, tabulate_operators
from .origins import by_module, by_source_line, has_origins
from .symptoms import Symptoms, find_symptoms

_TIMELINE_SLICES = 1000


@dataclass
class Examined:
    worker: Worker
    symptoms: Symptoms


def examine(name: str, default_rank: int, linked: LinkedTrace) -> Examined:
    trace, activity, own = linked.trace, find_activity(linked), SelfTimes.of(linked)
    steps = _steps(linked, activity)
    elapsed = int((linked.window_end - linked.window_start).sum())
    operators, operators_by_shape = tabulate_operators(linked, own)
    kernels = tabulate_kernels(trace)
    with_origins = has_origins(linked)
    worker = Worker(
        name=name,
        rank=default_rank if trace.rank is None else trace.rank,
        gpu_busy_us=Intervals.of(linked.gpu).total / 1000 if linked.on_gpu else None,
        started_at=trace.origin / 1e9,
        traced_us=linked.end / 1000,
        cut_short=any(source.damage.cut_short for source in trace.sources),
        elapsed_us=elapsed / 1000,
        breakdown=activity.total(),
        tensor_core_share=tensor_core_share(kernels),
        steps=steps,
        operators=operators,
        operators_by_shape=operators_by_shape,
        modules=by_module(linked, own) if with_origins else [],
        source_lines=by_source_line(linked, own) if with_origins else [],
        kernels=kernels,
        devices=tabulate_devices(linked, elapsed),
        memory=tabulate_memory(trace),
        timeline=_timeline(linked, activity),
    )
    return Examined(worker, find_symptoms(linked, activity, [step.step for step in steps]))


def _steps(linked: LinkedTrace, activity: Activity) -> list[Step]:
    if not len(linked.steps):
        return []
    columns = {
        "step": [int(linked.trace.labels[name].partition("#")[2]) for name in linked.steps.name.tolist()],
        "start_us": microseconds(linked.window_start),
        "duration_us": microseconds(linked.steps.duration),
        "elapsed_us": microseconds(linked.window_end - linked.window_start),
        "breakdown": activity.breakdowns(linked.window_start, linked.window_end),
    }
    return [Step(**row) for row in as_rows(columns)]  # type: ignore[arg-type]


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
