"""What was going on at each moment, and why the GPU was idle when nothing was."""

from dataclasses import dataclass, field

import numpy as np

from ..api.report import Breakdown
from . import names
from .intervals import Intervals
from .linking import LinkedTrace
from .nesting import NONE, is_among, pick
from .reading.columns import Ints, Mask

LONGEST_LAUNCH_GAP_NS = 250_000
"""Dispatching one operator takes less than this, even with stacks recorded; a longer gap is other host work."""


@dataclass
class Activity:
    compute: Intervals
    copies: Intervals
    communication: Intervals
    loader: Intervals
    busy: Intervals
    parts: dict[str, Intervals] = field(default_factory=dict)
    """By Breakdown's field names; together they cover the steps once."""

    def breakdowns(self, start: Ints, end: Ints) -> list[Breakdown]:
        columns = [(part.within(start, end) / 1000).tolist() for part in self.parts.values()]
        return [Breakdown(**dict(zip(self.parts, row, strict=True))) for row in zip(*columns, strict=True)]

    def total(self) -> Breakdown:
        return Breakdown(**{name: part.total / 1000 for name, part in self.parts.items()})


def loader_waits(linked: LinkedTrace) -> Mask:
    """Operators that wait for a batch. A background thread's waits hold nothing up, so they are left out."""
    operators = linked.operators.spans
    waits = linked.trace.named(operators, names.is_loader_wait)
    return waits & is_among(operators.track, linked.steps.track) if len(linked.steps) else waits


def blocking_calls(linked: LinkedTrace) -> Ints:
    """Rows of the calls in which a thread that launches work waits for the GPU, in time order."""
    trace, calls = linked.trace, linked.calls
    launched = linked.launch != NONE
    blocks = trace.named(calls, names.is_blocking_call)
    blocks[linked.launch[launched & trace.named(linked.gpu, names.is_blocking_download)]] = True
    blocks &= is_among(calls.track, calls.track[linked.launch[launched]])
    blocks &= ~np.append(trace.named(linked.operators.spans, names.is_own_wait), False)[linked.call_owner]
    rows = np.flatnonzero(blocks)
    return rows[np.argsort(calls.start[rows], kind="stable")]


def find_activity(linked: LinkedTrace) -> Activity:
    operators, gpu = linked.operators.spans, linked.gpu
    loader, compiling = Intervals.of(operators, loader_waits(linked)), Intervals.of(operators, linked.is_compiling)
    communication = Intervals.of(gpu, linked.is_collective)
    communication |= Intervals.of(operators, linked.trace.named(operators, names.is_host_collective))
    copies = Intervals.of(gpu, ~linked.is_kernel & ~linked.gpu_is_compiling)
    if linked.on_gpu:
        compute = Intervals.of(gpu, linked.is_kernel & ~linked.is_collective & ~linked.gpu_is_compiling)
    else:
        compute = Intervals.of(operators, linked.is_computation) - loader - compiling
    activity = Activity(compute, copies, communication, loader, compute | copies | communication)

    steps = linked.windows
    overlap = (compute & (copies | communication)) | (copies & communication)
    idle = steps - activity.busy
    if len(compiling):
        compiling |= Intervals.of(gpu, linked.gpu_is_compiling)
        activity.parts["compiling_us"], idle = idle & compiling, idle - compiling
    unexplained = idle - loader
    activity.parts |= {
        "compute_us": (compute - overlap) & steps,
        "communication_us": (communication - overlap) & steps,
        "overlap_us": overlap & steps,
        "data_loader_us": idle & loader,
        "host_work_us": unexplained,
    }
    if linked.on_gpu:
        after_waits = _idle_after_waits(linked, unexplained)
        gaps = ~activity.busy
        gaps = Intervals(np.maximum(gaps.start, 0), np.minimum(gaps.end, linked.end))
        brief = gaps[(gaps.end > gaps.start) & (gaps.end - gaps.start < LONGEST_LAUNCH_GAP_NS)]
        unexplained -= after_waits
        activity.parts |= {
            "copies_us": (copies - overlap) & steps,
            "synchronisation_us": after_waits,
            "launch_gaps_us": unexplained & brief,
            "host_work_us": unexplained - brief,
        }
    return activity


def _idle_after_waits(linked: LinkedTrace, idle: Intervals) -> Intervals:
    """Had the host not waited, it could have worked ahead for that long: so much of the idle time after is the cost."""
    waits = linked.calls[blocking_calls(linked)]
    if not len(waits) or not len(idle):
        return idle[np.zeros(len(idle), bool)]
    # Waits with no kernel launched between them, such as a copy and the synchronisation after it, count as one.
    launches = np.sort(pick(linked.calls.start, linked.launch[linked.is_kernel]))
    firsts = np.flatnonzero(np.diff(np.searchsorted(launches, waits.start), prepend=NONE))
    start, waited = waits.start[firsts], np.add.reduceat(waits.duration, firsts)
    end = np.minimum(idle.time_at(idle.before(start) + waited), np.append(start[1:], linked.end))
    return idle & Intervals.covering(start, end)
