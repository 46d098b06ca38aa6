"""Measurements that findings need and the report's tables do not show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..api.report import Memory
from . import names
from .activity import LONGEST_LAUNCH_GAP_NS, Activity, blocking_calls, loader_waits
from .culprits import Culprit, find_culprits
from .intervals import Intervals
from .linking import LinkedTrace
from .nesting import NONE, pick
from .reading.columns import Ints
from .reading.salvage import Damage
from .reading.tabulate import OUT_OF_MEMORY_EVENT
from .roofline.savings import Savings

# A launch that ended longer than this before the GPU fell idle was not what the GPU waited for.
_LAUNCH_LATENCY_NS = 10_000
_SHORTEST_WORKER_START_NS = 1_000_000
_MOST_OPERATORS_IN_RESTART = 12


@dataclass
class Restarts:
    """Times that a DataLoader started worker processes."""

    count: int = 0
    repeated: bool = False
    """Whether any came after an earlier batch, so that it was not just the start of the first epoch."""
    loader_us: float = 0
    host_us: float = 0


@dataclass
class Transfers:
    exposed_us: float
    bytes: int
    busy_us: float
    pageable_us: float


@dataclass
class Symptoms:
    restarts: Restarts
    loader_has_workers: bool
    has_stacks: bool
    loader_culprit: Culprit | None
    host_culprit: Culprit | None
    long_host_us: float
    """Host work in stretches that are longer than it takes to call an operator."""
    starved_us: float
    """Launch gaps in which the GPU had nothing queued."""
    waits: int
    waiting_operator: str | None
    transfers: Transfers
    plain_matrix_us: float
    allocator_us: float
    frees: int
    out_of_memory_events: int
    memory: list[Memory]
    """Without their curves."""
    kernel_calls: int
    kernel_us: float
    missing_kernels: str | None
    unknown_events: Counter[str]
    savings: Savings
    communication_us: dict[tuple[int, int], float]
    """By step, overlapped or not."""
    visible_gpus: int
    has_tensor_cores: bool
    rank: int | None
    world_size: int | None
    damage: Damage


def find_symptoms(
    linked: LinkedTrace, activity: Activity, memory: list[Memory], missing_kernels: str | None, savings: Savings
) -> Symptoms:
    trace, calls = linked.trace, linked.calls

    def in_steps(intervals: Intervals) -> float:
        return float(intervals.within(linked.window_start, linked.window_end).sum()) / 1000

    waits = blocking_calls(linked)
    waits = waits[(Intervals.of(linked.steps) if len(linked.steps) else linked.windows).contains(calls.start[waits])]
    communication = activity.communication.within(linked.window_start, linked.window_end) / 1000
    kernels = linked.gpu.duration[linked.is_kernel & linked.gpu_counted]
    host = activity.parts["host_work_us"]
    loader_culprit, host_culprit = find_culprits(linked, activity.parts["data_loader_us"], host)
    return Symptoms(
        restarts=_find_restarts(linked, activity),
        loader_has_workers=bool(trace.named(linked.operators.spans, names.is_worker_loader_wait).any()),
        has_stacks=len(trace.tables.frames) > 0,
        loader_culprit=loader_culprit,
        host_culprit=host_culprit,
        long_host_us=host[host.end - host.start >= LONGEST_LAUNCH_GAP_NS].total / 1000,
        starved_us=_starved_ns(linked, activity) / 1000,
        waits=_count_waits(linked, waits),
        waiting_operator=_most_waiting_operator(linked, waits),
        transfers=_find_transfers(linked, activity),
        plain_matrix_us=in_steps(Intervals.of(linked.gpu, trace.named(linked.gpu, names.is_plain_matrix_work))),
        allocator_us=in_steps(Intervals.of(calls, trace.named(calls, names.is_allocator_call)) - activity.busy),
        frees=int(trace.named(calls, names.is_free_call).sum()),
        out_of_memory_events=int(trace.named(trace.tables.allocations, OUT_OF_MEMORY_EVENT.__eq__).sum()),
        memory=[each.model_copy(update={"times_us": [], "allocated_bytes": []}) for each in memory],
        kernel_calls=len(kernels),
        kernel_us=int(kernels.sum()) / 1000,
        missing_kernels=missing_kernels,
        unknown_events=trace.unknown_events,
        savings=savings,
        communication_us=_by_step(linked, communication.tolist()),
        visible_gpus=len(trace.devices),
        has_tensor_cores=any(device.compute_major >= 7 and "GTX" not in device.name for device in trace.devices),
        rank=trace.rank,
        world_size=trace.world_size,
        damage=sum((source.damage for source in trace.sources), Damage()),
    )


def _find_restarts(linked: LinkedTrace, activity: Activity) -> Restarts:
    """A new iterator draws a seed and then falls silent while it starts workers; a persistent one does not."""
    trace, spans = linked.trace, linked.operators.spans
    is_wait = loader_waits(linked) & trace.named(spans, names.is_worker_loader_wait)
    waits = np.flatnonzero(is_wait)
    if not len(waits):
        return Restarts()
    stalls, repeated = [], False
    for draw in np.flatnonzero(trace.named(spans, "aten::random_".__eq__)).tolist():
        position = int(np.searchsorted(waits, draw))
        if position == len(waits) or waits[position] - draw > 4 * _MOST_OPERATORS_IN_RESTART:
            continue
        first_wait, after = waits[position], draw + 1
        while after < first_wait and trace.labels[spans.name[after]] in ("aten::item", "aten::_local_scalar_dense"):
            after += 1
        if after == draw + 1 or spans.start[after] - spans.end[after - 1] < _SHORTEST_WORKER_START_NS:
            continue
        # The wait that ended the last epoch also stopped its workers.
        follows_epoch = position > 0 and draw - waits[position - 1] <= _MOST_OPERATORS_IN_RESTART
        stalls.append((spans.start[waits[position - 1] if follows_epoch else draw], spans.end[first_wait]))
        repeated |= position > 0
    if not stalls:
        return Restarts()
    stalled = Intervals.covering(*np.array(stalls).T)
    loader, host = ((stalled & activity.parts[part]).total / 1000 for part in ("data_loader_us", "host_work_us"))
    return Restarts(len(stalled), repeated, loader, host)


def _starved_ns(linked: LinkedTrace, activity: Activity) -> int:
    if not linked.on_gpu:
        return 0
    gaps, order = ~activity.busy, np.argsort(linked.gpu.start, kind="stable")
    launch = pick(linked.launch[np.append(order, order[-1])], np.searchsorted(linked.gpu.start[order], gaps.end))
    launch[-1] = NONE
    by_graph = np.append(linked.trace.named(linked.calls, names.is_graph_launch), True)[launch]
    late = ~by_graph & (pick(linked.calls.end, launch) + _LAUNCH_LATENCY_NS >= gaps.start)
    return (activity.parts["launch_gaps_us"] & gaps[late]).total


def _most_waiting_operator(linked: LinkedTrace, waits: Ints) -> str | None:
    """The outermost torch operator around the longest waits, since that is the call in the user's code."""
    if not len(waits):
        return None
    forest, trace = linked.operators, linked.trace
    is_torch = trace.named(forest.spans, lambda name: name.startswith("aten::"))
    is_outermost = is_torch & ~np.append(is_torch, False)[forest.parent]
    owner = pick(forest.inherited(np.where(is_outermost, forest.spans.name, NONE)), linked.call_owner[waits])
    name = np.where(owner == NONE, linked.calls.name[waits], owner)
    return str(trace.labels[np.bincount(name, linked.calls.duration[waits] + 1).argmax()])


def _find_transfers(linked: LinkedTrace, activity: Activity) -> Transfers:
    copies = linked.gpu[linked.trace.named(linked.gpu, names.is_host_transfer) & linked.gpu_counted]
    pageable = linked.trace.named(copies, lambda name: "Pageable" in name)
    exposed = (Intervals.of(copies) & activity.parts["copies_us"]).total if linked.on_gpu else 0
    busy, slow = int(copies.duration.sum()), int(copies.duration[pageable].sum())
    return Transfers(exposed / 1000, int(copies.bytes.sum()), busy / 1000, slow / 1000)


def _count_waits(linked: LinkedTrace, waits: Ints) -> int:
    """Calls with no GPU work queued between them, such as a copy and the synchronisation after it, are one wait."""
    queued = np.searchsorted(np.sort(linked.launched_at), linked.calls.end[waits])
    return int(np.count_nonzero(np.diff(np.sort(queued), prepend=NONE)))


def _by_step(linked: LinkedTrace, times: list[float]) -> dict[tuple[int, int], float]:
    """By the step's number and, since a cycle may count afresh, how often that came before."""
    seen: Counter[int] = Counter()
    keys = []
    for number in linked.found_steps.numbers or [0] * len(times):
        keys.append((number, seen[number]))
        seen[number] += 1
    return dict(zip(keys, times, strict=True))
